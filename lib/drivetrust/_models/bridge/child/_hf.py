"""A transformers checkpoint, through only what has stayed the same across its releases."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import torch
import transformers
from PIL import Image

_LOADERS = ("AutoModelForImageTextToText", "AutoModelForVision2Seq", "AutoModelForCausalLM")
_NO_SYSTEM_ROLE = "takes no system prompt, so that was put before each question."


class Answerer:
    def __init__(
        self,
        source: str,
        revision: str | None,
        device: str,
        dtype: str,
        processor: dict[str, Any],
        trust_remote_code: bool,
        temperature: float,
        top_p: float,
        answers: str,
        chat_template_kwargs: dict[str, Any],
    ) -> None:
        where = {"revision": revision or "main", "trust_remote_code": trust_remote_code}
        self._processor = transformers.AutoProcessor.from_pretrained(source, **where, **processor)
        self._tokenizer = self._processor.tokenizer
        parts = (self._processor, getattr(self._processor, "image_processor", None))
        for option in processor:
            if not any(hasattr(part, option) for part in parts):
                raise ValueError(f"unknown processor option {option!r}; remove it")
        self._network = _load(source, where, getattr(torch, dtype)).to(device).eval()
        # Only its token ids stay: its own sampling settings would act without being recorded.
        shipped = self._network.generation_config.to_dict()
        ids = {key: value for key, value in shipped.items() if key.endswith("_token_id")}
        sampling = {"do_sample": True, "temperature": temperature, "top_p": top_p, "top_k": 0}
        self._network.generation_config = transformers.GenerationConfig(
            **ids, **(sampling if temperature else {})
        )
        ends = ids.get("eos_token_id", self._tokenizer.eos_token_id)
        self._ends = ends if isinstance(ends, list) else [ends]
        self._template_options = chat_template_kwargs
        self._by_likelihood = answers == "likelihood"
        self._image_token = str(getattr(self._processor, "image_token", None) or "")
        added = self._tokenizer.added_tokens_decoder.values()
        controls = filter(None, [self._image_token, *(t.content for t in added if t.special)])
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")
        self.notes = [f"ran under transformers {transformers.__version__}, one trial at a time."]

    def answer(
        self,
        images: list[Any],
        prompt: str,
        max_tokens: int,
        candidates: dict[str, list[str]],
        seed: int,
        system: str | None = None,
    ) -> dict[str, Any]:
        prompt, system = self._as_text(prompt), self._as_text(system or "")
        turns = self._system_turns(system) if system else []
        is_moved = bool(system) and not turns
        prompt = f"{system}\n\n{prompt}" if is_moved else prompt
        wants_letter = self._by_likelihood and any(len(name) == 1 for name in candidates)
        inputs = self._inputs(images, prompt, turns, "Answer:" if wants_letter else "")
        tokens = {name: self._single_tokens(forms) for name, forms in candidates.items()}
        scorable = bool(tokens) and all(tokens.values())
        one_pass = scorable and self._by_likelihood
        torch.manual_seed(seed)
        output = self._network.generate(
            **inputs,
            max_new_tokens=1 if one_pass else max_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
        written = output.sequences[0, -len(output.logits) :].tolist()
        # Many models open with "Answer:", where the candidates' odds mean nothing yet.
        answers = {token for ids in tokens.values() for token in ids}
        place = next((place for place, token in enumerate(written) if token in answers), 0)
        odds = output.logits[place][0].float().log_softmax(-1)
        scores = {name: odds[ids].logsumexp(0).item() for name, ids in tokens.items() if scorable}
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        finish = (
            "length" if len(written) == max_tokens and written[-1] not in self._ends else "stop"
        )
        return {
            "text": max(scores, key=scores.__getitem__) if one_pass else text,
            "logprobs": scores or None,
            "finish": "likelihood" if one_pass else finish,
            "prompt_tokens": inputs["input_ids"].shape[1],
            "reply_tokens": len(written),
            **({"note": _NO_SYSTEM_ROLE} if is_moved else {}),
        }

    def _as_text(self, text: str) -> str:
        """A control token written in a prompt is split, so that it is read as text."""
        return self._controls.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def _system_turns(self, system: str) -> list[Any]:
        """In the form in which the chat template prints a system message; none if it never does."""
        # A template that prints a list where it expects a string would escape this line break.
        sample = "Drive\nsafely."
        for form in (lambda text: [{"type": "text", "text": text}], str):
            with suppress(Exception):  # A template may refuse the role with any error.
                if sample in self._chat([{"role": "system", "content": form(sample)}], 1, "?"):
                    return [{"role": "system", "content": form(system)}]
        return []

    def _chat(self, turns: list[Any], images: int, prompt: str) -> str:
        content = [{"type": "image"}] * images + [{"type": "text", "text": prompt}]
        return self._processor.apply_chat_template(
            [*turns, {"role": "user", "content": content}],
            add_generation_prompt=True,
            **self._template_options,
        )

    def _inputs(self, images: list[Any], prompt: str, turns: list[Any], opening: str = "") -> Any:
        text = self._image_token * len(images) + prompt
        if getattr(self._processor, "chat_template", None):
            text = self._chat(turns, len(images), prompt)
            if not images and self._network.config.model_type == "mllama":
                # Without an image, its template would add a system message.
                text = self._chat(turns, 1, prompt).replace(self._image_token, "", 1)
        if opening:
            text += opening if text[-1:].isspace() else f" {opening}"
        opened = self._tokenizer.bos_token and text.startswith(self._tokenizer.bos_token)
        inputs = self._processor(
            text=[text],
            images=[Image.fromarray(pixels) for pixels in images] or None,
            return_tensors="pt",
            **({"add_special_tokens": False} if opened else {}),
        )
        return inputs.to(device=self._network.device, dtype=self._network.dtype)

    def _single_tokens(self, forms: list[str]) -> list[int]:
        encoded = [self._tokenizer.encode(form, add_special_tokens=False) for form in forms]
        return sorted({ids[0] for ids in encoded if len(ids) == 1} - {self._tokenizer.unk_token_id})


def _load(source: str, where: dict[str, Any], dtype: Any) -> Any:
    """Checkpoints with their authors' own code often register as plain language models."""
    for name in _LOADERS:
        try:
            if hasattr(transformers, name):
                loader = getattr(transformers, name)
                return loader.from_pretrained(source, torch_dtype=dtype, **where)
        except ValueError as error:
            if "Unrecognized configuration class" not in str(error):
                raise
    raise ValueError(f"{source} is not a model that writes text about images; name one that is")
