"""Finding where a reply that was asked to think first gives its answer, with or without markers.

As everywhere, the right answer is never consulted, and a doubtful ending gives no answer.
"""

import re

from drivetrust._data import Question
from drivetrust._scoring._reasoning import has_marker, markers_of, without_reasoning
from drivetrust._scoring._replies import deliberates, read_bare, read_reply
from drivetrust._scoring._text import content_forms, json_answer

FINAL_ANSWER = "Final answer:"

_THEREFORE = (
    r"(?:so|therefore|thus|hence|overall|in (?:conclusion|summary|short)|to conclude"
    r"|th(?:is|at) means)\b"
)
_SENTENCE_START = r"(?:^|(?<=[.!?] )|(?<=[。！？]))[ \t#*_>-]{0,8}"
# At the start of a sentence, so that a model which recites its instructions has not answered.
_FINAL = re.compile(
    rf"{_SENTENCE_START}(?:{_THEREFORE},? )?[*_]{{0,3}}(?:(?:my|the) )?[*_]{{0,3}}"
    r"(?:final answer|conclusion|respuesta final|最终答案|अंतिम उत्तर|الإجابة النهائية)"
    r"[*_]{0,3}(?: is\b[:：]?| ?[:：]|(?=[ \t]{0,4}\n))[*_]{0,3}"
    r"|<(?:final_)?answer>(?=[^<]{0,4000}</(?:final_)?answer>)|(?=\\boxed\b|<\|begin_of_box\|>)",
    re.I | re.M,
)
_RECITED = re.compile(r"""["'`“]final answer:[^"'`”\n]{0,40}["'`”]""", re.I)
_END_TAG = re.compile(r"</(?:final_)?answer>", re.I)
_ANSWER_LINE = re.compile(r"^[ \t#*_]{0,8}answer[*_]{0,3}:[*_]{0,3}", re.I | re.M)
_DECLARES = re.compile(
    r"\b(?:answer|option|choice)\b[^.,?\n]{0,40}?(?:\bis\b|\bwould be\b|:)", re.I
)
_CONCLUDES = re.compile(rf"[\W_]{{0,8}}{_THEREFORE}", re.I)
_TAKES_BACK = re.compile(
    r"\b(?:wait|hmm+|actually|reconsider\w*|on second thoughts?|looking (?:closer|again))\b", re.I
)
_WAVERS = re.compile(r"\?|\b(?:but|however|though|although|yet|instead|if|at first)\b", re.I)
# The full stop of an option's label, as in `B. A bus`, ends no sentence.
_BETWEEN_SENTENCES = re.compile(
    r"(?<=[.!?])(?<!^[A-Z]\.)(?<!: [A-Z]\.) +(?![a-z])|(?<=[。！？])|\n", re.M
)
_OPTION_LINE = re.compile(r"[\W_]{0,4}[A-Z][.):]")
_MOST_CHARS = 200_000  # A chain of thought this long is read from its end.
_LONGEST_PLAIN_REPLY = 60


def conclusion(reply: str, question: Question, *, cut_off: bool = False) -> str:
    """The part of a reply that follows its chain of thought; empty if it reaches none.

    `cut_off` says that the reply reached its token limit.
    """
    text = without_reasoning(reply)[-_MOST_CHARS:].strip()
    if labels := list(_FINAL.finditer(text)):
        text = _END_TAG.sub("", text[labels[-1].end() :])
        if not (question.closed and _TAKES_BACK.search(text)):
            return text.strip()
    elif has_marker(reply):
        return text.strip()
    elif (given := json_answer(text)) is not None:
        return given
    if cut_off:
        return ""
    if question.closed:
        return _closing_sentence(_RECITED.sub("", text), question)
    return _ANSWER_LINE.split(text)[-1].strip()


def _closing_sentence(text: str, question: Question) -> str:
    """Of a finished reply with no label: the sentence that settles a closed question."""

    def answer_in(part: str) -> str | None:
        return read_reply(part, question.kind, question.options, question.stem).parsed

    def is_bare(sentence: str) -> bool:
        return bool(read_bare(sentence, question.kind, question.options))

    sentences = [part.strip() for part in _BETWEEN_SENTENCES.split(text) if re.search(r"\w", part)]
    if len(sentences) < 2:
        return text.strip()
    *_, previous, last = sentences
    if answer := answer_in(last):
        goes_through_options = _OPTION_LINE.match(previous) and _OPTION_LINE.match(last)
        asks_itself = previous.endswith("?") and not (
            content_forms(_CONCLUDES.sub("", previous, 1)) <= content_forms(question.stem)
        )
        if _CONCLUDES.match(last) or _DECLARES.search(last):
            return last
        if goes_through_options or asks_itself:
            return ""
        if is_bare(last) or answer_in(text) == answer:
            return last
    # An answer may come before its reasons, if nothing after it casts doubt on it.
    for place in reversed(range(len(sentences) - 1)):
        sentence = sentences[place]
        is_stated = _DECLARES.search(sentence) or _CONCLUDES.match(sentence)
        if (is_stated or (place == 0 and is_bare(sentence))) and answer_in(sentence):
            rest = " ".join(sentences[place:])
            doubts = _TAKES_BACK.search(rest) or _WAVERS.search(rest) or deliberates(rest)
            if not doubts and answer in (None, answer_in(sentence)):
                return rest if answer_in(rest) == answer_in(sentence) else sentence
            break
    if answer:
        return ""
    declines = read_reply(sentences[0], question.kind, question.options, question.stem).refused
    return text.strip() if declines and not (deliberates(text) or answer_in(text)) else last


def without_thinking(reply: str) -> tuple[str, str]:
    """A reply's reasoning markers with nothing between them, and the text that follows them.

    That text is left out unless it is too short to hold further reasoning.
    """
    rest = without_reasoning(reply)
    return markers_of(reply), rest if len(rest) <= _LONGEST_PLAIN_REPLY else ""
