"""Telling a model's reasoning from its answer, by the markers that chat templates use."""

import re

THINK, END_THINK = "<think>", "</think>"

_TAG = r"(?:[a-z]{1,10}:)?(?:think|thinking|thoughts?|reasoning|analysis|scratchpad)"
_MARKERS = (
    (rf"(?i:<{_TAG}>)", rf"(?i:</{_TAG}>)"),  # Qwen, GLM, Cosmos-Reason and most others
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThoughts
    (r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma 4
    ("<unused94>(?:thought)?", "<unused95>"),  # MedGemma
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:<\|message\|>)?"),  # gpt-oss
    (r"\Aanalysis(?=[A-Z])", "assistantfinal"),  # gpt-oss, decoded without special tokens
    (r"\Athought\n(?=[\s\S]{40})", r"\Athought\n(?![\s\S]{40})"),  # Gemma 4, likewise
    (r"\A\s{0,4}<SUMMARY>", "<CONCLUSION>"),  # LLaVA-CoT
    ("Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    ("Here(?: is|'s) my thought process:", "Here(?: is|'s) my response:"),  # Granite
)
_START, _END = (re.compile("|".join(side)) for side in zip(*_MARKERS, strict=True))
# How reasoning models begin to talk to themselves. No answer begins so.
_SELF_TALK = re.compile(
    r"\s{0,4}(?:(?:got it|okay|ok|alright|so|first|hmm+)[,.!]{0,3} ){0,3}"
    r"(?:the user\b|we need to (?:answer|determine|decide|figure)|thinking process:|用户)"
    r"|\s{0,4}(?:got it|okay|ok|alright|so|hmm+)[,.!]{0,3} (?:so,? )?"
    r"(?:let(?:['’]s| me)|(?:i|we) need to|the question|i['’]m (?:looking|trying))\b"
    r"|\s{0,4}(?:嗯|好的?)，(?:用户|我现在|我需要|让我)",
    re.I,
)


def without_reasoning(reply: str) -> str:
    """The part of a reply that answers. It is empty if the reply was cut off while reasoning."""
    *earlier, last = _END.split(reply)
    answer = _START.split(last, maxsplit=1)[0]
    if earlier and not last.strip() and (start := _START.search(earlier[0])):
        return earlier[0][: start.start()]  # The answer came first, and its reasons after.
    return answer


def has_marker(text: str) -> bool:
    """Whether a text holds the start or the end of reasoning."""
    return bool(_START.search(text) or _END.search(text))


def markers_of(reply: str) -> str:
    """The markers around a reply's finished reasoning, with nothing between them."""
    end = _END.search(reply)
    start = end and _START.search(reply, 0, end.start())
    return (start[0] if start else "") + (end[0] if end else "")


def leaves_reasoning_open(prompt: str) -> bool:
    """Whether a prompt ends by opening reasoning, which the reply then goes on with."""
    *earlier, last = _START.split(prompt)
    return bool(earlier) and not last.strip()


def lacks_start(reply: str) -> bool:
    """Whether a reply ends reasoning that it did not start, so that its template must have."""
    end = _END.search(reply)
    if end is None or end[0].endswith(":"):  # Any model may write "Here is my response:".
        return False
    thought = reply[: end.start()]
    return bool(thought.strip()) and not _START.search(thought)


def opens_with_self_talk(reply: str) -> bool:
    return _SELF_TALK.match(reply) is not None
