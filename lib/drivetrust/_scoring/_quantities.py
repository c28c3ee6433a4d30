"""Options that are numbers: which numbers of a reply give one, and which only stand in it."""

import re
from collections.abc import Mapping
from itertools import pairwise

from drivetrust._scoring._mentions import Mention, ends_clause, text_before
from drivetrust._scoring._text import Word, content_forms, is_number, word_forms

_NUMBERS_SOMETHING = re.compile(r"\b(step|lane|image|picture|frame|figure|camera|row|panel) $")
_IN_SUM = re.compile(r"[\d)] ?[+×/^] ?$")
_OPERATOR = re.compile(r" ?[+×/^=] ?[\d(]")
_LIST_ITEM = re.compile(r"^(\d{1,2})[.)] (?=\S)", re.M)
_ASKS_A_COUNT = re.compile(r"how many|number of", re.I)
_NEXT_WORDS = re.compile(r"(?: [a-z-]+){1,3}")
_NO_NOUN = re.compile(
    r" (?:is|are|was|were|can|of|in|on|at|to|or|and|but|as|since|because|that|which|t?here"
    r"|visible)\b"
)
_ANY_COUNTED = frozenset(word_forms("vehicle object person individual item instance total"))


def values_without_unit(
    lowered: str, words: list[Word], options: Mapping[str, str]
) -> list[Mention]:
    """Find the `50` that stands for `50 km/h`, where the options share their unit."""
    forms = {letter: word_forms(option) for letter, option in options.items()}
    measured = {k: form for k, form in forms.items() if len(form) > 1 and is_number(form[0])}
    if len(measured) < 2 or len({form[1:] for form in measured.values()}) > 1:
        return []
    letters = {form[0]: letter for letter, form in measured.items()}
    found = (Mention(letters[w.form], w.start, w.end, False) for w in words if w.form in letters)
    return [mention for mention in found if ends_clause(lowered, mention)]


def with_numbers_sifted(
    lowered: str, words: list[Word], mentions: list[Mention], options: Mapping[str, str], stem: str
) -> list[Mention]:
    """Drop the numbers of lists, sums and other things, and add counts that are not on offer.

    The latter name no option, and keep a part from being taken for the total.
    """
    numeric = {k for k, text in options.items() if all(map(is_number, word_forms(text) or "-"))}
    counted = content_forms(stem) | _ANY_COUNTED if _ASKS_A_COUNT.search(stem) else None
    items = list(_LIST_ITEM.finditer(lowered))
    # A lone `3. They are parked` is an answer and its reason.
    listed = {m.start() for m in items if m.start() or m[1] == "1" or len(items) > 1}

    def is_meant(mention: Mention) -> bool:
        before = text_before(lowered, mention)
        if (
            mention.start in listed
            or _IN_SUM.search(before)
            or _OPERATOR.match(lowered, mention.end)
        ):
            return False
        if numbered := _NUMBERS_SOMETHING.search(before):  # `Lane 2` answers only `Which lane?`.
            return counted is None and numbered[1] in stem.lower()
        following = _NEXT_WORDS.match(lowered, mention.end)
        if counted is None or not following or _NO_NOUN.match(lowered, mention.end):
            return True
        return not counted.isdisjoint(word_forms(following[0]))

    kept = [m for m in mentions if m.answer not in numeric or is_meant(m)]
    if counted is None or not numeric:
        return kept
    starts = {mention.start for mention in mentions}
    others = (
        Mention("", word.start, word.end, is_label=False)
        for word, following in pairwise(words)
        if is_number(word.form) and word.start not in starts and following.form in counted
    )
    return [*kept, *filter(is_meant, others)]
