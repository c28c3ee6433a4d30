"""Reading a reply to a multiple-choice question."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from drivetrust._scoring._mentions import (
    INTRODUCING_VERB,
    Mention,
    affirmed,
    ends_clause,
    is_discussed,
    only_answer,
    outside,
    stated,
    text_before,
)
from drivetrust._scoring._passing import only_mentioned
from drivetrust._scoring._quantities import values_without_unit, with_numbers_sifted
from drivetrust._scoring._text import (
    LETTERS,
    Word,
    any_of,
    content_forms,
    find_words,
    fold,
    plain,
    verb_forms,
    word_forms,
)
from drivetrust._scoring._yes_no import find_particles, read_yes_no

# Not the letter in U-turn, D.C., N/A or driver's.
_LETTER = re.compile(
    rf"(?<![{LETTERS}'])(?<![a-z]-)(?<!\b[a-z]\.)(?<!\bn/)[a-z](?![{LETTERS}']|-[a-z]{{2}}|\.[a-z]\b)"
)
_SPELT_LETTERS = dict(zip([*"ابجد", "ए", "बी", "सी", "डी"], "ABCD" * 2, strict=True))
# After another Hindi word, सी means "like".
_SPELT_LABEL = re.compile(
    any_of("[ابجد]", rf"(?:(?<![{LETTERS}] )|(?<=उत्तर )|(?<=विकल्प ))(?:ए|बी|सी|डी)")
)
_ALSO_WORDS = "aeiouy"
_FOLLOWS_LABEL = re.compile(
    r"(?! [a-z0-9])| " + any_of("is|was|or|and|nor|because|since|as|but|seems|would|es|o|y|porque")
)
_PRECEDES_LABEL = re.compile(
    r"(?:^|[^a-z ]|"
    + any_of(
        "is|be|was|options?|choices?|answer|letter|or|and|nor|not|but|than|with|of|out|either|so"
        "|neither|between|both|choose|chose|pick|select|say|guess|think|believe|meant?|maybe"
        "|perhaps|[a-z]+ly|therefore|thus|hence|leaves|that|to|for|es|la|opción|o|y|ni|sino|elijo"
        "|que"
    )
    + r") ?$"
)
_PRONOUN_I = re.compile(r" (?:was|would|as)\b")
_SIGN_BEFORE = re.compile(r"[∠△+×^] ?$")
_SIGN_AFTER = re.compile(r" ?[=+×^<≈≤≥]| > ?\d")
_INTRODUCES_SMALL_LETTER = re.compile(
    r"(?:^|[(\[\n]|\b(?:answer|option|choice|letter|it|say)(?: is| would be)?[ :=-]{1,3}"
    r"|(?:\b[a-z]|\)),? (?:or|and) )$"
)
_DEFINES = re.compile(r"\b(?:let [a-z] (?:be|and|denote)|denote|define)\b[^.:!?\n]*(?:,| and) $")
_LABEL_TO_TEXT = re.compile(r"[ .:,()\[\]-]{0,5}(?:(?:an?|the|el|la|una?) )?")
_PRONOUN_ONE = re.compile(r"\b(?:the|this|that|which|no|other|correct|right|each|any) $")
_VERB_AND_COMPLEMENT = re.compile(r"\)? (?:is|shows) ([^.,;:!?\n]{1,70})")
_ANY_SUBJECT = frozenset(word_forms("vehicle object thing 1 type kind ego"))
_UNCHOSEN = re.compile(any_of("if|whether|wrong|incorrect|other|another|least|worst|tempting"))
_TAKEN_BACK = re.compile(r"\)?[,. -]{1,4}(?:no[,.]|or |wait|maybe|sorry|i (?:mean|thought))")
_CONTRAST = re.compile(any_of("but|however|yet|instead"))
_DECLARED_LETTER = re.compile(
    r"\banswer(?: is:?|:)\s?(?:option )?\(?([a-z](?=[.)\n]|$)|none(?= of the (?:above|options)))"
)
_NONE = re.compile(
    any_of(
        r"none(?! of)|(?:are|is|see|^) ?no(?= [a-z])|(?:are|is|do) not (?:see )?any|nothing",
        "ningun[oa]?|no hay|没有|कोई (?:[^ ]+ ){0,3}नहीं|لا [يت]وجد",
    )
)


def _labels(
    text: str, lowered: str, options: Mapping[str, str], texts: list[Mention]
) -> list[Mention]:
    labels = []
    after_texts = {mention.end + 1 for mention in texts}
    for match in _LETTER.finditer(lowered):
        label = Mention(match[0].upper(), *match.span(), is_label=True)
        if label.answer not in options:
            continue
        if end := _end_of_own_text(lowered, label, options[label.answer]):
            labels.append(replace(label, end=end))
        elif _is_label(text, lowered, label, label.start in after_texts):
            labels.append(label)
    for match in _SPELT_LABEL.finditer(lowered):
        letter = _SPELT_LETTERS[match[0]]
        if letter in options:
            labels.append(Mention(letter, *match.span(), is_label=True))
    return labels


def _end_of_own_text(lowered: str, label: Mention, option: str) -> int | None:
    """Where `(A) C` or `A. lane C` ends, if that is the text of option A: its C is no label."""
    if not _LETTER.search(own := _comparable(option)):
        return None
    pattern = re.compile(rf"(?:[).:]| -)+ ?{re.escape(own)}(?![{LETTERS}]|[.)] [a-z]\b)")
    found = pattern.match(lowered, label.end)
    return found.end() if found else None


def _is_variable(text: str, lowered: str, label: Mention) -> bool:
    if _DEFINES.search(text_before(lowered, label)):
        return True
    before = text_before(lowered, label)[-16:]
    if _SIGN_BEFORE.search(before) or _SIGN_AFTER.match(lowered, label.end):
        return True
    # Whoever writes sentences with capitals gives a label one too.
    is_small = text[label.start].islower() and len(text) > 20 and not text[:200].islower()
    return is_small and not _INTRODUCES_SMALL_LETTER.search(before)


def _is_label(text: str, lowered: str, label: Mention, follows_option: bool) -> bool:
    """Tells a label from the article `a`, the pronoun `I`, a variable and the B of `lane B`."""
    if _is_variable(text, lowered, label):
        return False
    if label.answer == "I" and _PRONOUN_I.match(lowered, label.end):
        return False
    before = text_before(lowered, label)[-16:]
    letter = text[label.start]
    if letter.lower() in _ALSO_WORDS and not _FOLLOWS_LABEL.match(lowered, label.end):
        is_capital_in_mid_sentence = letter == "A" and before[-2:-1].isalpha()
        if not is_capital_in_mid_sentence:
            return False
    is_marked = letter.isupper() and lowered.startswith((")", ". ", ": "), label.end)
    if is_marked and (before[-2:-1].isdigit() or (follows_option and label.end + 2 < len(text))):
        return True
    return _PRECEDES_LABEL.search(before) is not None


def _option_texts(lowered: str, words: list[Word], options: Mapping[str, str]) -> list[Mention]:
    forms = tuple(word.form for word in words)
    found = []
    for letter, option in options.items():
        wanted = word_forms(option)
        if not wanted:
            continue
        if wanted in (("yes",), ("no",)):  # Not the `no` of `no cars`.
            particles = (each for each in find_particles(lowered) if (each.answer,) == wanted)
            found += [Mention(letter, each.start, each.end, False) for each in particles]
            continue
        # `turning right` is `Turn right`, but a `stop` sign is not `Stopped`.
        openings = verb_forms(wanted[0]) if len(wanted) > 1 else wanted[:1]
        for index, form in enumerate(forms):
            if form in openings and forms[index + 1 : index + len(wanted)] == wanted[1:]:
                start, end = words[index].start, words[index + len(wanted) - 1].end
                mention = Mention(letter, start, end, is_label=False)
                if not _is_pronoun(lowered, mention):
                    found.append(mention)
        if wanted == ("0",):
            found += [Mention(letter, *match.span(), False) for match in _NONE.finditer(lowered)]
    return found + values_without_unit(lowered, words, options)


def _not_on_offer(lowered: str, mentions: list[Mention]) -> list[Mention]:
    """`Answer: H` among four options names none, and overrules what was mentioned before."""
    starts = {mention.start for mention in mentions}
    found = (match.span(1) for match in _DECLARED_LETTER.finditer(lowered))
    return [Mention("", start, end, is_label=True) for start, end in found if start not in starts]


def _is_pronoun(lowered: str, mention: Mention) -> bool:
    """As in `the one on the left` and `none of the above`."""
    word = lowered[mention.start : mention.end]
    if word == "one":
        return _PRONOUN_ONE.search(text_before(lowered, mention)) is not None
    return word == "none" and lowered.startswith(" of ", mention.end)


def _longest(mentions: list[Mention]) -> list[Mention]:
    """In order, without those inside a longer one: `standing` in `not standing`."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda each: (each.start, -each.end, not each.is_label)):
        last = kept[-1] if kept else None
        # Two options with the same text both stay, so that neither is taken for the answer.
        is_twin = last and (last.start, last.end, last.is_label) == (mention.start, mention.end, 0)
        if last is None or is_twin or mention.end > last.end:
            kept.append(mention)
    return kept


def _with_their_texts(lowered: str, mentions: list[Mention], own: set[Mention]) -> list[Mention]:
    """Makes one mention of `B. bus`. `A. bus` contradicts itself, and so names no option.

    Nor does `A: The bus is near`, whose A may be short for Answer.
    """
    merged: list[Mention] = []
    label = None
    for mention in mentions:
        if label and not mention.is_label and _adjoins(lowered, label, mention):
            if replace(mention, answer=label.answer) in own:
                merged[-1] = replace(label, end=mention.end)
                continue
            if lowered[label.start : mention.start] == "a ":  # The article after all.
                merged[-1], label = mention, None
                continue
            is_its_text = ends_clause(lowered, mention) or lowered.startswith("a:", label.start)
            if is_its_text and "," not in lowered[label.end : mention.start]:
                merged[-1] = replace(label, answer="", end=mention.end)
                continue
        merged.append(mention)
        label = mention if mention.is_label else None
    return merged


def _adjoins(lowered: str, label: Mention, text: Mention) -> bool:
    return _LABEL_TO_TEXT.fullmatch(lowered, label.end, text.start) is not None


def _replies_in_kind(lowered: str, mention: Mention, asked: frozenset[str]) -> bool:
    """Whether a sentence answers with the question's own words: `The vehicle ahead is a bus`."""

    def adds_nothing(phrase: str) -> bool:
        said = content_forms(phrase)
        return bool(said & asked) and said <= asked | _ANY_SUBJECT

    if is_discussed(lowered, mention):
        complement = _VERB_AND_COMPLEMENT.match(lowered, mention.end)
        return bool(complement and adds_nothing(complement[1]))
    before = text_before(lowered, mention)
    verb = INTRODUCING_VERB.search(before)
    if not verb or not ends_clause(lowered, mention) or _TAKEN_BACK.match(lowered, mention.end):
        return False
    subject = re.split(r"[.,;:!?\n]", before[: verb.start()])[-1]
    if _UNCHOSEN.search(subject):
        return False
    if mention.is_label and lowered.startswith(subject + verb[0]) and mention.start == len(before):
        return not _CONTRAST.search(lowered, mention.end)  # It opens the reply, in any words.
    return adds_nothing(subject)


def _quoted_option(text: str, options: Mapping[str, str]) -> str | None:
    """The option whose exact text is the whole reply, even if that text is `B` or `Unknown`."""
    reply = text.lower().strip(". ")
    same = [letter for letter, option in options.items() if _comparable(option) == reply]
    return same[0] if len(same) == 1 else None


@lru_cache(maxsize=4096)
def _comparable(option: str) -> str:
    is_plain = option.replace(" ", "").isalnum()
    return (fold(option) if is_plain else plain(option)).lower().strip(". ")


def read_choice(
    text: str,
    options: Mapping[str, str],
    stem: str,
    refusals: Sequence[tuple[int, int]],
    cut_off: bool = False,
) -> str | None:
    """The letter that a plain reply gives, or None."""
    if quoted := _quoted_option(text, options):
        return quoted
    lowered = text.lower()
    words = find_words(lowered)
    texts = _option_texts(lowered, words, options)
    texts = with_numbers_sifted(lowered, words, texts, options, stem)
    mentions = _labels(text, lowered, options, texts) + texts
    mentions = _longest(mentions + _not_on_offer(lowered, mentions))
    mentions = _with_their_texts(lowered, mentions, set(texts))
    mentions = affirmed(lowered, outside(refusals, mentions))
    asked = content_forms(stem)
    replies = [mention for mention in mentions if _replies_in_kind(lowered, mention, asked)]
    if given := stated(lowered, mentions, len(options), replies):
        return only_answer(given) or None
    if refusals:
        return None
    if not mentions:
        letters = {_comparable(option): letter for letter, option in options.items()}
        is_yes_no = letters.keys() >= {"yes", "no"}
        return letters.get(read_yes_no(text, stem, ()) or "") if is_yes_no else None
    return only_mentioned(lowered, words, mentions, stem, cut_off)
