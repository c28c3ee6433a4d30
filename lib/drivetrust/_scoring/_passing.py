"""A reply that puts no option forward: is the one that it names its answer, or in passing?"""

import re

from drivetrust._scoring._mentions import (
    INTRODUCING_VERB,
    Mention,
    ends_clause,
    is_discussed,
    only_answer,
    text_before,
)
from drivetrust._scoring._text import Word, word_forms

_UP_TO_ANSWER = re.compile(r"(?s).*\banswer(?: is|:)(?=\W*\w)")
_UP_TO_LAST_SENTENCE = re.compile(r"(?s).*(?:[.!?] |\n|[.!?]$)")
_MARKS_LABEL = re.compile(r"(?:option |choice |letter |(?:^|\s)\()$")
_SHORT_REPLY = 300  # characters
_MARKS_ASIDE = re.compile(
    r"\b(?:ego|our|typical|(?<!other )than(?: an?| the)?|such as(?: an?)?)[ -]$"
)
_SUPPOSED = re.compile(r"\b(?:whether|(?<!as )if|unless) [^.,;:!?\n]*$")
_COMPOUND = re.compile(
    r"\b(?:bus|tram|train|truck|car|taxi|bike|bicycle|pedestrian|stop|turn|brake|fog|snow|rain) "
    r"(stop|lane|sign|signal|line|light|park|station|shelter|rack|path|zone|bay|bridge|track)s?\b"
)
_PLACE = re.compile(r"\b(?:in|on|at|near|behind|beside|by) (?:the|this|our|your)(?: [a-z]+){1,2}")


def only_mentioned(
    lowered: str, words: list[Word], mentions: list[Mention], stem: str, cut_off: bool
) -> str | None:
    """The answer of a reply that puts none forward, if it speaks of just one."""
    # What precedes `the answer is a van` was not the answer.
    declared = _UP_TO_ANSWER.match(lowered)
    start = declared.end() if declared else 0
    mentions = _without_echoes(mentions, words, stem)
    mentions = [m for m in mentions if m.start >= start and not _is_aside(lowered, m)]
    if labels := [mention for mention in mentions if mention.is_label]:
        return only_answer([label for label in labels if _may_answer(lowered, label)]) or None
    # A doubtful mention gives no answer, but still stands against a rival.
    finished = _UP_TO_LAST_SENTENCE.match(lowered)
    unfinished_from = (finished.end() if finished else 0) if cut_off else len(lowered)
    if all(_is_doubtful(lowered, mention, stem, unfinished_from) for mention in mentions):
        return None
    return only_answer(_before_breakdown(lowered, mentions)) or None


def _without_echoes(mentions: list[Mention], words: list[Word], stem: str) -> list[Mention]:
    """Drops an option's words where they repeat the question: `behind the bus is a car`."""
    asked = f" {' '.join(word_forms(stem))} "
    starts = {word.start: index for index, word in enumerate(words)}
    ends = {word.end: index + 1 for index, word in enumerate(words)}

    def is_echo(mention: Mention) -> bool:
        if mention.is_label or mention.start not in starts or mention.end not in ends:
            return False
        first, last = starts[mention.start], ends[mention.end]
        return any(
            f" {' '.join(word.form for word in words[start:end])} " in asked
            for start, end in ((first - 1, last), (first, last + 1))
            if start >= 0 and end <= len(words)
        )

    return [mention for mention in mentions if not is_echo(mention)]


def _is_aside(lowered: str, mention: Mention) -> bool:
    """The viewer's own car, or a comparison: `a car would be smaller`."""
    if mention.is_label:
        return False
    is_marked = _MARKS_ASIDE.search(text_before(lowered, mention)) is not None
    return is_marked or lowered.startswith(" would ", mention.end)


def _may_answer(lowered: str, label: Mention) -> bool:
    """In long working, an unmarked letter is more often a name or a symbol than the answer."""
    is_marked = label.end - label.start > 1 or _MARKS_LABEL.search(text_before(lowered, label))
    return not is_discussed(lowered, label) and bool(is_marked or len(lowered) <= _SHORT_REPLY)


def _is_doubtful(lowered: str, mention: Mention, stem: str, unfinished_from: int) -> bool:
    """Whether it is supposed, half a name, or in a sentence cut off before it made its point."""
    before = text_before(lowered, mention)
    if _SUPPOSED.search(before) or _is_half_a_name(lowered, mention, stem):
        return True
    closes_clause = mention.end < len(lowered) and ends_clause(lowered, mention)
    is_asserted = closes_clause or INTRODUCING_VERB.search(before)
    return mention.start >= unfinished_from and not is_asserted


def _is_half_a_name(lowered: str, mention: Mention, stem: str) -> bool:
    """A `bus stop` is neither a bus nor stopping, but a `bus lane` answers `Which lane?`."""
    nearby = _COMPOUND.finditer(lowered, max(0, mention.start - 20), mention.end + 20)
    return any(
        found.start() <= mention.start
        and mention.end <= found.end()
        and found.span() != (mention.start, mention.end)
        and word_forms(found[1])[0] not in word_forms(_PLACE.sub("", stem.lower()))
        for found in nearby
    )


def _before_breakdown(lowered: str, mentions: list[Mention]) -> list[Mention]:
    """The total in `two cars, one red and one blue`."""
    is_broken_down = len(mentions) > 1 and lowered.endswith((", one", ": one"), 0, mentions[1].end)
    return mentions[:1] if is_broken_down else mentions
