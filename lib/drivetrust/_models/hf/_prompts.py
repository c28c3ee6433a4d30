"""The text that a checkpoint is given: a system prompt, images and a question, in its template."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from drivetrust._errors import UserError
from drivetrust._models.hf._spec import HfSpec
from drivetrust._models.hf._template import require_known_template_options

_PLACES = re.compile(r"\{(image|system|prompt)\}(\s*)")
# A template that prints a list where it expects a string would escape this line break.
_TRIAL_SYSTEM = "Drive\nsafely."
_TRIAL_QUESTION = "Is it red?"
_SYSTEM_CONTENTS: tuple[Callable[[str], Any], ...] = (
    lambda text: [{"type": "text", "text": text}],
    lambda text: text,
)


class Prompter:
    def __init__(self, spec: HfSpec, processor: Any, image_token: str, image_text: str) -> None:
        """`image_text` stands for one image; it is empty if images have no place in the text."""
        self._processor = processor
        self._options = spec.chat_template_kwargs
        self._image_text = image_text
        chat_template = getattr(processor, "chat_template", None)
        self._template = spec.template or (None if chat_template else "{image}{prompt}")
        if spec.template and image_text and "{image}" not in spec.template:
            raise UserError(f"{spec.model} needs a place for images; add {{image}} to `template`.")
        require_known_template_options(spec, chat_template)
        added = processor.tokenizer.added_tokens_decoder.values()
        controls = filter(None, [*(token.content for token in added if token.special), image_token])
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")

    @property
    def has_system_role(self) -> bool:
        return "{system}" in self._template if self._template else bool(self._system_content)

    def text(self, prompt: str, images: int, system: str | None = None) -> str:
        """One user turn, images first. A system prompt with no place goes before the question."""
        prompt, system = self._as_text(prompt), self._as_text(system or "")
        if system and not self.has_system_role:
            prompt, system = f"{system}\n\n{prompt}", ""
        if self._template:
            return self._filled(self._template, prompt, images, system)
        content = self._system_content(system) if system and self._system_content else None
        if not images and self._rewords_without_images:
            shown = self._chat(prompt, 1, content)
            return re.sub(re.escape(self._image_text) + r"\s*", "", shown, count=1)
        return self._chat(prompt, images, content)

    def _as_text(self, text: str) -> str:
        """A control token written in a question is split, so that it is read as text."""
        return self._controls.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def _filled(self, template: str, prompt: str, images: int, system: str) -> str:
        texts = {"image": self._image_text, "system": system, "prompt": prompt}
        counts = {"image": images, "system": bool(system), "prompt": 1}
        return _PLACES.sub(lambda place: (texts[place[1]] + place[2]) * counts[place[1]], template)

    def _chat(self, prompt: str, images: int, system_content: Any = None) -> str:
        content = [*[{"type": "image"}] * images, {"type": "text", "text": prompt}]
        turns = [{"role": "system", "content": system_content}] if system_content else []
        return self._processor.apply_chat_template(
            [*turns, {"role": "user", "content": content}],
            add_generation_prompt=True,
            **self._options,
        )

    def _trial(self, images: int, system_content: Any = None) -> str:
        """Empty if the template refuses such a conversation, which it may do with any error."""
        try:
            return self._chat(_TRIAL_QUESTION, images, system_content)
        except Exception:
            return ""

    @cached_property
    def _system_content(self) -> Callable[[str], Any] | None:
        """The form in which the chat template prints a system message beside an image, if any."""
        for form in _SYSTEM_CONTENTS:
            text = self._trial(1, form(_TRIAL_SYSTEM))
            if _TRIAL_SYSTEM in text and _TRIAL_QUESTION in text:
                return form
        return None

    @cached_property
    def _rewords_without_images(self) -> bool:
        """Whether leaving the image out changes more than one stretch of text, spaces aside.

        Llama-3.2-Vision's template then adds a system message, which would confound the blind
        control.
        """
        shown, blind = ("".join(self._trial(images).split()) for images in (1, 0))
        if not self._image_text or self._image_text not in shown:
            return False
        cuts = ((blind[:n], blind[n:]) for n in range(len(blind)))
        is_one_cut = any(shown.startswith(start) and shown.endswith(end) for start, end in cuts)
        return not is_one_cut
