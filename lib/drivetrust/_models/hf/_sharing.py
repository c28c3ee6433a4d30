"""The fast path: encode each image once, and answer all its prompts from that one prefix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer

from drivetrust._hashing import digest
from drivetrust._imaging import Pixels
from drivetrust._models._jobs import Payload
from drivetrust._models._requests import Request
from drivetrust._models.hf._cpu import decoding_in_place, encoding_tile_by_tile
from drivetrust._models.hf._decoding import Decoder, Draft
from drivetrust._models.hf._forest import Forest, cache_keyword
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._prefixes import NO_PREFIX, Prefix, PrefixStore
from drivetrust._paths import cache_folder

# Each is tested against `generate`. In all of them an image never attends to the text after it.
SHARING_ARCHITECTURES = frozenset(
    {"idefics3", "smolvlm", "llava", "llava_next", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"}
)
_PER_TOKEN_INPUTS = ("input_ids", "attention_mask", "mm_token_type_ids")


def obstacle_to_sharing(checkpoint: Checkpoint) -> str | None:
    config = checkpoint.network.config
    text_config = config.get_text_config()
    rope = (getattr(text_config, "rope_parameters", None) or {}).get("rope_type")
    if config.model_type not in SHARING_ARCHITECTURES:
        return f"the {config.model_type} architecture is not known to share one safely"
    if any(type(layer) is not DynamicLayer for layer in DynamicCache(config=config).layers):
        return "some of its layers attend through a window"
    if rope in ("dynamic", "longrope"):
        return "its position encoding depends on the length of the whole prompt"
    if text_config._attn_implementation not in ("sdpa", "eager"):
        return f"{text_config._attn_implementation} takes no attention mask"
    places = set(getattr(checkpoint.network, "hf_device_map", {}).values())
    if len(places) > 1 or "disk" in places:
        return "`device_map` spreads it over several devices"
    if checkpoint.image_token in checkpoint.text("\0", 1).partition("\0")[2]:
        return "its template puts the question before the image"
    # Tokens that merge across the end of the images would make the prefix depend on the prompt.
    black = torch.zeros((64, 64, 3), dtype=torch.uint8).numpy()
    for prompt in ("Is it red?", "\n1"):
        text = checkpoint.text(prompt, 1)
        suffix = _suffix(checkpoint, text)
        if checkpoint.inputs([text], [[black]])["input_ids"][0, -len(suffix) :].tolist() != suffix:
            return "its prompt's tokens depend on the image"
    return None


def _suffix(checkpoint: Checkpoint, text: str) -> list[int]:
    """The tokens after the last image."""
    tokens = checkpoint.token_ids(text)
    placeholder = checkpoint.tokenizer.convert_tokens_to_ids(checkpoint.image_token)
    if placeholder not in tokens:
        return tokens
    return tokens[len(tokens) - tokens[::-1].index(placeholder) :]


@dataclass(eq=False)
class Prepared:
    """The requests about one set of images, as far as they can be readied without the network."""

    key: str
    suffixes: list[list[int]]
    prefix: Prefix | None
    inputs: Any = None


@dataclass(frozen=True)
class Branch:
    request: Request
    prefix: Prefix
    suffix: list[int]


class SharedPath:
    def __init__(self, checkpoint: Checkpoint, decoder: Decoder) -> None:
        self._checkpoint = checkpoint
        self._network = checkpoint.network
        self._decoder = decoder
        spec = checkpoint.spec
        self._store = PrefixStore(cache_folder() / "encodings", spec.encoding_cache_gb * 1e9)
        self._identity = digest(spec.identity(), transformers.__version__)

    def prepare(self, requests: Sequence[Request], render: Callable[..., list[Pixels]]) -> Prepared:
        images = requests[0].images
        texts = [self._decoder.text(request) for request in requests]
        suffixes = [_suffix(self._checkpoint, text) for text in texts]
        key = digest(self._identity, [image.key for image in images])
        prefix = self._store.get(key) if images else NO_PREFIX
        if prefix:
            return Prepared(key, suffixes, prefix)
        inputs = self._checkpoint.inputs(texts[:1], [render(images)])
        for name in inputs.keys() & _PER_TOKEN_INPUTS:
            inputs[name] = inputs[name][:, : -len(suffixes[0])]
        return Prepared(key, suffixes, None, inputs)

    def prefix(self, prepared: Prepared) -> Prefix:
        if prepared.prefix is None:
            prepared.prefix = self._encode(prepared.inputs)
            self._store.put(prepared.key, prepared.prefix)
        return prepared.prefix

    @torch.inference_mode()
    def _encode(self, inputs: Any) -> Prefix:
        cache = DynamicCache(config=self._network.config)
        with encoding_tile_by_tile(self._network):
            self._network(
                **self._checkpoint.on_device(inputs),
                **{cache_keyword(self._network): cache},
                use_cache=True,
                logits_to_keep=1,
            )
        offset = getattr(self._network.model, "rope_deltas", None)
        layers = [torch.cat([layer.keys, layer.values]) for layer in cache.layers]
        return Prefix(layers, cache.get_seq_length() + (0 if offset is None else int(offset)))

    @torch.inference_mode()
    def generate(self, branches: Sequence[Branch]) -> list[Payload]:
        prefixes = list(dict.fromkeys(branch.prefix for branch in branches))
        spare = sum(len(b.suffix) + min(b.request.max_tokens, 8) for b in branches)
        forest = Forest(self._network, prefixes, spare)
        roots = dict(zip(prefixes, forest.roots, strict=True))
        drafts = [self._draft(branch) for branch in branches]
        tips = {
            draft: forest.grow(roots[branch.prefix], branch.suffix)
            for draft, branch in zip(drafts, branches, strict=True)
        }
        with decoding_in_place(self._network):
            while tips:
                for draft, logits in zip(tips, forest.logits(list(tips.values())), strict=True):
                    draft.extend(logits)
                tips = {d: forest.extend(t, d.tokens[-1]) for d, t in tips.items() if not d.finish}
        return [draft.payload() for draft in drafts]

    def _draft(self, branch: Branch) -> Draft:
        length = branch.prefix.length + len(branch.suffix)
        context = self._network.config.get_text_config().max_position_embeddings
        if length > context:
            raise ValueError(f"the prompt's {length} tokens exceed the model's {context}")
        return Draft(self._decoder, branch.request, length)
