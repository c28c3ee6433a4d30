"""From logits to a reply, and plain batches through transformers' `generate`.

Plain batches suit any architecture. They and the shared-prefix path both choose tokens with
`PartialReply`, so that they give the same replies.
"""

import copy
import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from drivetrust._imaging import Pixels
from drivetrust._models._jobs import Payload
from drivetrust._models._requests import Request, spellings
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._scoring import has_marker

_SYSTEM_NOTE = (
    "has no place for a system prompt in its template, so that was put before each question; "
    "a `template` with {system} puts it elsewhere."
)


class Decoder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.spec = checkpoint.spec
        self.end_tokens = checkpoint.end_tokens
        # A tokenizer cannot be shared with the thread that prepares the next prompts.
        self.tokenizer = copy.deepcopy(checkpoint.tokenizer)
        self.candidate_tokens = cache(self._candidate_tokens)
        added = self.tokenizer.added_tokens_decoder.items()
        self._markers = {
            number: token.content
            for number, token in added
            if token.special and has_marker(token.content)
        }

    def written(self, tokens: Sequence[int]) -> str:
        """A reply's text. Of the special tokens, only those that set off reasoning are kept."""
        return "".join(
            marker or self.tokenizer.decode(list(run), skip_special_tokens=True)
            for marker, run in itertools.groupby(tokens, self._markers.get)
        )

    def text(self, request: Request) -> str:
        """A request's whole prompt. For a choice by likelihood, it ends in `Answer:`."""
        text = self._checkpoint.text(request.prompt, len(request.images), request.system)
        wants_letter = bool(request.candidates) and len(request.candidates[0]) == 1
        if self.spec.answers == "likelihood" and wants_letter:
            return text + ("Answer:" if text[-1:].isspace() else " Answer:")
        return text

    def note(self, request: Request) -> Payload:
        """It is kept with the reply, so that a run which loads no model tells it too."""
        is_moved = request.system and not self._checkpoint.prompter.has_system_role
        return {"note": _SYSTEM_NOTE} if is_moved else {}

    def logprobs(self, logits: Any, candidates: Sequence[str]) -> dict[str, float] | None:
        """Each candidate's log-probability; None unless each can be written as one token."""
        tokens = {name: self.candidate_tokens(name) for name in candidates}
        if not tokens or not all(tokens.values()):
            return None
        logprobs = logits.float().log_softmax(-1)
        return {name: logprobs[ids].logsumexp(0).item() for name, ids in tokens.items()}

    def _candidate_tokens(self, candidate: str) -> list[int]:
        encoded = (self.tokenizer.encode(s, add_special_tokens=False) for s in spellings(candidate))
        single = {ids[0] for ids in encoded if len(ids) == 1}
        return sorted(single - {self.tokenizer.unk_token_id})


class PartialReply:
    """A reply being generated. It has its own random generator, so batching changes nothing."""

    def __init__(self, decoder: Decoder, request: Request, prompt_tokens: int) -> None:
        self.tokens: list[int] = []
        self.finish: str | None = None
        self._decoder = decoder
        self._request = request
        self._prompt_tokens = prompt_tokens
        self._logprobs: dict[str, float] | None = None
        self._has_answered = False
        self._generator = torch.Generator().manual_seed(request.seed)

    def extend(self, logits: Any) -> None:
        token = self._choose(logits)
        candidates = () if self._has_answered else self._request.candidates
        # Many models open with "Answer:", where the candidates' odds mean nothing yet.
        is_answer = any(token in self._decoder.candidate_tokens(name) for name in candidates)
        if is_answer or not self.tokens:
            self._logprobs = self._decoder.logprobs(logits, candidates)
            self._has_answered = is_answer
        self.tokens.append(token)
        if self._logprobs and self._decoder.spec.answers == "likelihood":
            self.finish = "likelihood"
        elif token in self._decoder.end_tokens:
            self.finish = "stop"
        elif len(self.tokens) >= self._request.max_tokens:
            self.finish = "length"

    def payload(self) -> Payload:
        if self._logprobs and self.finish == "likelihood":
            text = max(self._logprobs, key=self._logprobs.__getitem__)
        else:
            text = self._decoder.written(self.tokens)
        return {
            "text": text,
            "logprobs": self._logprobs,
            "finish": self.finish,
            "prompt_tokens": self._prompt_tokens,
            "reply_tokens": len(self.tokens),
            **self._decoder.note(self._request),
        }

    def _choose(self, logits: Any) -> int:
        spec = self._decoder.spec
        best, token = logits.max(0)
        if not math.isfinite(best.item()):
            raise FloatingPointError("the logits are not finite; try a wider `dtype`")
        if not spec.samples:
            return int(token)
        return sample(logits.float().cpu() / spec.temperature, spec.top_p, self._generator)


def sample(logits: Any, top_p: float, generator: Any) -> int:
    """The token that `torch.multinomial` would draw from the ranked nucleus, several times faster.

    Cached replies were drawn that way, and a trial must share its luck with its cached control.
    Tokens of equal chance rank by their number.
    """
    chances = logits.softmax(-1).numpy()
    # NumPy sorts bare values with vector instructions; only the winner's token is looked up.
    ranked = torch.from_numpy(-np.sort(-chances))
    nucleus = ranked[ranked.cumsum(0) - ranked < top_p]
    luck = torch.rand(len(ranked), dtype=torch.float64, generator=generator)[: len(nucleus)]
    rank = int((nucleus / -torch.log1p(-luck).float()).argmax())
    chance = nucleus[rank].item()
    return int(np.flatnonzero(chances == chance)[rank - np.count_nonzero(chances > chance)])


def generate_padded(
    checkpoint: Checkpoint,
    decoder: Decoder,
    requests: Sequence[Request],
    images: Sequence[Sequence[Pixels]],
) -> list[Payload]:
    texts = [decoder.text(request) for request in requests]
    inputs = checkpoint.on_device(checkpoint.inputs(texts, images))
    lengths = inputs["attention_mask"].sum(-1).tolist()
    replies = [PartialReply(decoder, *pair) for pair in zip(requests, lengths, strict=True)]

    def force_chosen_tokens(_ids: Any, logits: Any) -> Any:
        forced = torch.full_like(logits, -torch.inf)
        for row, reply in enumerate(replies):
            if not reply.finish:
                reply.extend(logits[row])
            forced[row, reply.tokens[-1]] = 0
        return forced

    def finished(ids: Any, _scores: Any, **_options: Any) -> Any:
        return torch.tensor([bool(reply.finish) for reply in replies], device=ids.device)

    checkpoint.network.generate(
        **inputs,
        max_new_tokens=max(request.max_tokens for request in requests),
        logits_processor=[force_chosen_tokens],
        stopping_criteria=[finished],
    )
    for reply in replies:
        # The network may know an end token that its configuration does not name.
        reply.finish = reply.finish or "stop"
    return [reply.payload() for reply in replies]
