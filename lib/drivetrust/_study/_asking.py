"""Asking an answerer: marking its reasoning, and stopping early if its replies hold no answer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._models import (
    Failure,
    HfSpec,
    ModelSpec,
    OpenAISpec,
    Reply,
    Request,
    template_opens_reasoning,
)
from drivetrust._scoring import (
    THINK,
    has_marker,
    lacks_start,
    opens_with_self_talk,
    without_reasoning,
)
from drivetrust._study._study import Study

# A model is judged by this many replies, or by fewer if no more are asked for.
_FIRST_REPLIES, _FEWEST_REPLIES = 20, 8
_NEARLY_ALL = 0.9

_EMPTY, _REASONING, _CUT_OFF = "empty", "nothing but reasoning", "cut off before an answer"


class AskingStudy(Study):
    """What the studies that put requests to answerers share."""

    @cached_property
    def _first_faults(self) -> dict[tuple[str, int], dict[str, str | None]]:
        """By model and token limit: what was wrong with each first reply, by its request's key."""
        return defaultdict(dict)

    def _replies(
        self,
        model: ModelSpec,
        requests: Sequence[Request],
        stage: str,
        *,
        token_keys: str,
        offers_reasoning: bool = False,
        is_readable: Callable[[int, Reply], bool] = lambda position, reply: True,
        priority: Callable[[int], int] = lambda position: 0,
        batch_size: int | None = None,
    ) -> list[Reply | Failure]:
        """As `run`, but a few requests go first, and the rest only if those are answered.

        The choice does not depend on the cache, so a second run stops at the same replies.

        Args:
            token_keys: The keys that set the requests' token limits, for the message.
            offers_reasoning: Whether the message should suggest the key `reasoning`.
            is_readable: Whether the cut-off reply to the request at a position gives an answer.
            priority: Requests with a lower number are preferred as the first.
        """

        def ask(positions: Sequence[int]) -> dict[int, Reply | Failure]:
            chosen = [requests[position] for position in positions]
            replies = self.run(model, chosen, stage, batch_size=batch_size)
            return dict(zip(positions, replies, strict=True))

        everything = range(len(requests))
        if self.dry_run:
            return list(ask(everything).values())
        first = self._first_requests(model, requests, priority)
        # A function's replies cannot stop a run, so it is asked all at once.
        found = ask(first if isinstance(model, HfSpec | OpenAISpec) else everything)
        marked = _with_reasoning_marked(model, [found[position] for position in first])
        for position, reply in zip(first, marked, strict=True):
            if isinstance(reply, Reply):
                fault = _fault(reply)
                if not fault and reply.finish == "length" and not is_readable(position, reply):
                    fault = _CUT_OFF
                request = requests[position]
                self._first_faults[model.label, request.max_tokens][request.key(False)] = fault
        remedy = "set `reasoning: true`, or " * offers_reasoning + _remedy(model, token_keys)
        for limit in sorted({requests[position].max_tokens for position in first}):
            self._require_answers(model, limit, remedy)
        found |= ask([position for position in everything if position not in found])
        return _with_reasoning_marked(model, [found[position] for position in everything])

    def _first_requests(
        self, model: ModelSpec, requests: Sequence[Request], priority: Callable[[int], int]
    ) -> list[int]:
        """The positions of those that the model has yet to be judged by, at each token limit."""
        by_limit = defaultdict(list)
        for position, request in enumerate(requests):
            if request.max_tokens > 1:  # A limit of one token is meant to silence a planner.
                by_limit[request.max_tokens].append(position)
        first = []
        for limit, positions in by_limit.items():
            if (wanted := _FIRST_REPLIES - len(self._first_faults[model.label, limit])) > 0:
                # By group, so that few pictures are encoded twice.
                first += sorted(positions, key=lambda p: (priority(p), requests[p].group))[:wanted]
        return sorted(first)

    def _require_answers(self, model: ModelSpec, limit: int, remedy: str) -> None:
        seen = self._first_faults[model.label, limit]
        faults = [fault for fault in seen.values() if fault]
        if len(seen) < _FEWEST_REPLIES or len(faults) < _NEARLY_ALL * len(seen):
            return
        problem = (
            f"{model.label}: {len(faults)} of its first {len(seen)} replies are "
            f"{' or '.join(sorted(set(faults)))}, at a limit of {limit} tokens"
        )
        # A local model that rambles or is mute costs no money, and its low score is a result.
        is_unusable = isinstance(model, HfSpec) and faults.count(_REASONING) > len(faults) / 2
        if isinstance(model, OpenAISpec) or is_unusable:
            seen.clear()  # So that a cell which is run again stops again.
            raise UserError(f"{problem}, so no more were asked for; {remedy}.")
        tell(f"{problem}; {remedy}.")


def _remedy(model: ModelSpec, token_keys: str) -> str:
    more = f"raise {token_keys} (a model that reasons needs a few thousand)"
    if isinstance(model, OpenAISpec):
        return (
            f"{more}, or turn reasoning down in the model's `extra_body`, as with "
            "`reasoning_effort: low` or `chat_template_kwargs: {enable_thinking: false}`"
        )
    if isinstance(model, HfSpec):
        own = " and the model's `max_tokens`" if model.max_tokens else ""
        return (
            f"{more}{own}, or have it answer at once, with its own `template` or with "
            "`chat_template_kwargs: {enable_thinking: false}`"
        )
    return "check what the model returns"


def _fault(reply: Reply) -> str | None:
    if reply.finish == "refusal" or without_reasoning(reply.text).strip():
        return None
    return _REASONING if reply.text.strip() else _EMPTY


def _with_reasoning_marked(
    model: ModelSpec, replies: list[Reply | Failure]
) -> list[Reply | Failure]:
    """Put `<think>` before each reply that never left the reasoning which its template opened.

    The cache keeps replies as they came. A server does not show its template, so that is inferred
    from its replies.
    """
    texts = [reply.text for reply in replies if isinstance(reply, Reply)]
    if isinstance(model, HfSpec):
        is_opened = bool(texts) and template_opens_reasoning(model)
        endings = {"length", "stop"}
    else:
        endings = {"length"}
        is_opened = isinstance(model, OpenAISpec) and any(map(lacks_start, texts))

    def is_unmarked(reply: Reply) -> bool:
        if is_opened:
            is_inside = reply.finish in endings and bool(reply.text.strip())
        else:
            is_inside = reply.finish == "length" and opens_with_self_talk(reply.text)
        return is_inside and not has_marker(reply.text)

    return [
        replace(reply, text=THINK + reply.text)
        if isinstance(reply, Reply) and is_unmarked(reply)
        else reply
        for reply in replies
    ]
