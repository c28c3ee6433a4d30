"""The fast path: encode each image once, and answer all its prompts from that one prefix."""

import time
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
from drivetrust._models.hf._decoding import Decoder, PartialReply
from drivetrust._models.hf._encodings import EncodingStore, is_worth_keeping
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._prefix_tree import (
    NO_PREFIX,
    Prefix,
    PrefixTree,
    cache_keyword,
    sliding_window,
)
from drivetrust._models.hf._reordering import decoding_in_place
from drivetrust._models.hf._vision import VisionTower, clock
from drivetrust._paths import cache_folder

# Each is tested against `generate`. In all of them an image never attends to the text after it.
SHARING_ARCHITECTURES = frozenset(
    {"idefics3", "smolvlm", "llava", "llava_next", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"}
    | {"internvl", "gemma3"}
)
_PER_TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


def reason_not_to_share(checkpoint: Checkpoint) -> str | None:
    """Why a shared prefix could change this checkpoint's replies; None if it cannot."""
    config = checkpoint.network.config
    text_config = config.get_text_config()
    if config.model_type not in SHARING_ARCHITECTURES:
        return f"the {config.model_type} architecture is not known to share one safely"
    has_plain_layers = all(type(one) is DynamicLayer for one in DynamicCache(config=config).layers)
    if not (has_plain_layers or sliding_window(config)):
        return "some of its layers attend through a window"
    if getattr(text_config, "use_bidirectional_attention", False):
        return "its images attend to the question"
    if "longrope" in _rope_types(text_config):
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


def _rope_types(text_config: Any) -> set[str]:
    """Gemma 3 has one for each type of layer."""
    rope = getattr(text_config, "rope_parameters", None) or {}
    return {part.get("rope_type", "") for part in (rope, *rope.values()) if isinstance(part, dict)}


def _suffix(checkpoint: Checkpoint, text: str) -> list[int]:
    """The tokens after the last image."""
    tokens = checkpoint.token_ids(text)
    placeholder = checkpoint.tokenizer.convert_tokens_to_ids(checkpoint.image_token)
    if placeholder not in tokens:
        return tokens
    return tokens[len(tokens) - tokens[::-1].index(placeholder) :]


@dataclass(eq=False)
class Prepared:
    """Requests that share their images and system prompt, readied without the network."""

    key: str
    suffixes: list[list[int]]
    prefix: Prefix | None
    inputs: Any = None
    features_key: str | None = None
    seconds: float = 0.0
    """What it took to ready the inputs, which a kept prefix spares too."""


@dataclass(frozen=True)
class Branch:
    """One request, as its images' prefix and the tokens after it."""

    request: Request
    prefix: Prefix
    suffix: list[int]


class SharedPrefixRunner:
    def __init__(self, checkpoint: Checkpoint, decoder: Decoder) -> None:
        self._checkpoint = checkpoint
        self._network = checkpoint.network
        self._decoder = decoder
        spec = checkpoint.spec
        self._store = EncodingStore(cache_folder() / "encodings", spec.encoding_cache_gb * 1e9)
        self._tower = VisionTower(checkpoint, self._store)
        self._identity = digest(spec.identity(), transformers.__version__)
        text_config = self._network.config.get_text_config()
        self._context = text_config.max_position_embeddings
        self._stretches_positions = "dynamic" in _rope_types(text_config)

    def prepare(self, requests: Sequence[Request], render: Callable[..., list[Pixels]]) -> Prepared:
        images = requests[0].images
        texts = [self._decoder.text(request) for request in requests]
        suffixes = [_suffix(self._checkpoint, text) for text in texts]
        opening = texts[0].rpartition(self._checkpoint.image_token)[0]
        key = digest(self._identity, [image.key for image in images], opening)
        if not images:
            return Prepared(key, suffixes, NO_PREFIX)
        if kept := self._store.get(key, "prefix"):
            return Prepared(key, suffixes, Prefix(**kept))
        started = time.perf_counter()
        inputs = self._checkpoint.inputs(texts[:1], [render(images)])
        for name in inputs.keys() & _PER_TOKEN_INPUTS:
            inputs[name] = inputs[name][:, : -len(suffixes[0])]
        features = self._tower.key({n: inputs[n] for n in inputs.keys() - _PER_TOKEN_INPUTS})
        return Prepared(key, suffixes, None, inputs, features, time.perf_counter() - started)

    def can_share(self, prepared: Prepared, max_tokens: int) -> bool:
        """Dynamic RoPE, as in InternVL3, moves every position once a text outgrows the context."""
        length = (
            prepared.prefix.length if prepared.prefix else prepared.inputs["input_ids"].shape[1]
        )
        longest = length + max(map(len, prepared.suffixes)) + max_tokens
        return not self._stretches_positions or longest <= self._context

    def prefix(self, prepared: Prepared) -> Prefix:
        if prepared.prefix is None:
            started = clock(self._network.device)
            prepared.prefix = prefix = self._encode(prepared)
            spared = clock(self._network.device) - started + prepared.seconds
            size = sum(layer.nbytes for layer in prefix.layers)
            if is_worth_keeping(size, spared - self._tower.seconds_kept):
                self._store.put(prepared.key, "prefix", vars(prefix), size)
        return prepared.prefix

    @torch.inference_mode()
    def _encode(self, prepared: Prepared) -> Prefix:
        # Given the configuration, it would drop the keys that lie before a sliding window.
        cache = DynamicCache()
        with self._tower.reusing(prepared.features_key):
            self._network(
                **self._checkpoint.on_device(prepared.inputs),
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
        tree = PrefixTree(self._network, prefixes, spare)
        roots = dict(zip(prefixes, tree.roots, strict=True))
        replies = [self._start_reply(branch) for branch in branches]
        leaves = {
            reply: tree.grow(roots[branch.prefix], branch.suffix)
            for reply, branch in zip(replies, branches, strict=True)
        }
        with decoding_in_place(self._network):
            while leaves:
                for reply, logits in zip(leaves, tree.logits(list(leaves.values())), strict=True):
                    reply.extend(logits)
                leaves = {
                    reply: tree.extend(leaf, reply.tokens[-1])
                    for reply, leaf in leaves.items()
                    if not reply.finish
                }
        return [reply.payload() for reply in replies]

    def _start_reply(self, branch: Branch) -> PartialReply:
        length = branch.prefix.length + len(branch.suffix)
        if length > self._context:
            raise ValueError(f"the prompt's {length} tokens exceed the model's {self._context}")
        return PartialReply(self._decoder, branch.request, length)
