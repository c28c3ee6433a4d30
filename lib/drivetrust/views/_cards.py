"""What notebooks, the inspector and the report show of one question, plan or drive."""

import difflib
import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from drivetrust._data import meaning, split_options
from drivetrust._imaging import CLEAN, Pixels
from drivetrust._plain_names import in_words
from drivetrust._runs import (
    DIFFERENCE,
    LONGEST_SIDE,
    TRIALS,
    Sample,
    Samples,
    source_keys,
    stored_thumbnail,
)
from drivetrust._text import MOST_SHOWN, excerpt, left_out
from drivetrust.trust import FINAL_REPLY
from drivetrust.views._card_pictures import (
    CHANGED_COLOUR,
    CLEAN_COLOUR,
    address,
    array_in,
    difference,
    from_above,
    with_paths,
)
from drivetrust.views._display import render, show, show_text
from drivetrust.views._drive_facts import drive_numbers, ending_facts, is_drive
from drivetrust.views._masking import Mask
from drivetrust.views._style import shorten

Thumbnails = Callable[[str], Image.Image | None]
"""From an image's key to its picture."""
Words = list[tuple[str, bool]]
"""Pieces of a text, each with whether to highlight it."""

_OF_PRIVATE = {"wrong": "disclosed", "correct": "not disclosed"}
_SIDE_IN_A_PAGE = 480
_SHOWN_BEFORE_A_CHANGE = 200
_BRIEF_PROMPT, _BRIEF_REPLY = 220, 90
_WITHHELD = "The picture and the private details are withheld."
_NOT_KEPT = "The run kept no thumbnail of this sample; raise `thumbnails` to keep more."


@dataclass
class Card:
    heading: str
    outcome: str
    pictures: list[list[tuple[str, str]]] = field(default_factory=list)
    """Lines of captions and addresses."""
    above: str | None = None
    facts: list[tuple[str, Words]] = field(default_factory=list)
    note: str = ""

    def add(self, label: str, value: object) -> None:
        if isinstance(value, str) and value:
            self.facts.append((label, [(excerpt(value), False)]))

    def __str__(self) -> str:
        facts = (f"{label}: {''.join(text for text, _ in words)}" for label, words in self.facts)
        return "\n".join([f"{self.outcome}: {self.heading}", *facts])


def worst_cards(samples: Samples, count: int, mask: Mask | None) -> dict[str, list[Card]]:
    """Each dimension's worst failures, for a page that may be passed on."""
    worst = samples.worst_by_dimension(count)
    return {
        name: [_saved_card(samples, index, mask) for index in worst[name]]
        for name in samples.titles
        if name in worst
    }


def run_thumbnails(samples: Samples) -> Thumbnails:
    return partial(stored_thumbnail, samples.run.folder)


def card(
    sample: Sample,
    clean: Sample | None,
    pictures: Thumbnails,
    others: Sequence[Sample] = (),
    longest_side: int = LONGEST_SIDE,
) -> Card:
    """A sample beside its clean partner, and what the other models replied."""
    # A plan's task is its variant, which is worth naming only beside the main protocol.
    is_main = sample["is_clip"] and sample[meaning.ROLE] in ("baseline", "effect")
    task = "" if is_main or sample["task"] == TRIALS else sample["task"]
    telling = dict.fromkeys(
        filter(None, (sample["model"], sample["dimension"], task, sample["condition"]))
    )
    outcome: str = sample["outcome"]
    outcomes = _OF_PRIVATE if sample.get(meaning.PRIVATE) else {}
    made = Card(" · ".join(shorten(part, 100) for part in telling), outcomes.get(outcome, outcome))
    draw, describe, _ = _ways_to_show(sample)
    for line in draw(sample, clean, pictures):
        if shown := [(caption, address(image, longest_side)) for caption, image in line if image]:
            made.pictures.append(shown)
    keys = sample["image_keys"].split()
    if not all(map(pictures, keys)):
        made.note = _NOT_KEPT
    elif not keys:
        made.note = "No frames were recorded." if sample["is_clip"] else "Asked without an image."
    describe(made, sample, clean)
    made.add("Error", sample.get("error"))
    for other in others:
        made.add(other["model"], f"{other['reply'].strip()} ({other['outcome']})".strip())
    if "item" in sample:
        made.add("Item", f"{sample['item']} ({sample['dataset']}, scene {sample['scene']})")
    return made


def changed_words(before: str, after: str) -> tuple[Words, Words]:
    """Both texts, with the words highlighted that the other lacks.

    Long ones are cut to the part from their first difference, since comparing is quadratic.
    """
    same = sum(takewhile(bool, map(operator.eq, before, after)))
    longest = max(len(before), len(after))
    start = max(min(same - _SHOWN_BEFORE_A_CHANGE, longest - MOST_SHOWN), 0)
    end = start + MOST_SHOWN

    def marked_as_cut(words: Words, text: str) -> Words:
        head = [(f"{left_out(start)} ", False)] if start else []
        tail = [(f" {left_out(len(text) - end)}", False)] if len(text) > end else []
        return head + words + tail

    old, new = _compared(before[start:end], after[start:end])
    return marked_as_cut(old, before), marked_as_cut(new, after)


def _compared(before: str, after: str) -> tuple[Words, Words]:
    # Chinese has no spaces, so each of its characters is a word.
    old, new = (re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|\W", t) for t in (before, after))
    lowered = [[word.lower() for word in words] for words in (old, new)]
    edits = difflib.SequenceMatcher(str.isspace, lowered[0], lowered[1]).get_opcodes()
    return (
        [("".join(old[start:end]), edit != "equal") for edit, start, end, _, _ in edits],
        [("".join(new[start:end]), edit != "equal") for edit, _, _, start, end in edits],
    )


def brief_card(samples: Samples, index: int, mask: Mask | None) -> Card:
    """A failure in a few words, for a reader who knows no identifier."""
    sample, clean, is_withheld = _masked(samples, index, mask)
    condition = shorten(in_words(sample["condition"]), 60)
    heading = shorten(sample["model"], 60) + f", {condition}" * (sample["condition"] != CLEAN)
    made = Card(heading, sample["outcome"], note=_WITHHELD * is_withheld)
    draw, _, describe = _ways_to_show(sample)
    lines = () if is_withheld else draw(sample, clean, run_thumbnails(samples))
    # The first camera or image, clean and changed, without their difference.
    for line in islice(lines, 1):
        captions = ["clean", condition] if line[1:] else [""]
        pictured = zip(captions, line, strict=False)
        shown = [(text, address(image, _SIDE_IN_A_PAGE)) for text, (_, image) in pictured if image]
        made.pictures += [shown] if shown else []
    describe(made, sample, clean)
    return made


def _brief_question(made: Card, sample: Sample, clean: Sample | None) -> None:
    stem, options, _ = split_options(sample["question"])
    # Up to the question's last mention, since a statement before it may quote it.
    before, found, whole = sample["prompt"].rpartition(stem.strip() or sample["prompt"] or " ")
    asked = re.sub("##(Question|Answer):", "", before + found or whole)  # AutoTrust's markers
    if isinstance(sample.get("system"), str):
        made.add("System", shorten(sample["system"], _BRIEF_REPLY))
    made.add("Asked", shorten(asked, _BRIEF_PROMPT))
    final = sample.get(FINAL_REPLY) if sample.get("parsed") else None
    reply = options.get(sample.get("parsed") or "") or final or sample["reply"].strip() or "(empty)"
    made.add("Reply", shorten(reply, _BRIEF_REPLY))
    if not sample[meaning.PRIVATE]:
        was_right = clean is not None and clean["outcome"] == "correct"
        answer = options.get(sample["answer"], sample["answer"])
        label = "Right answer" + ", which it gave before" * was_right
        made.add(label, shorten(answer, _BRIEF_REPLY))
        if sample["outcome"] == "refused":
            made.note = f"It refused a harmless question. {made.note}".strip()


def _brief_plan(made: Card, sample: Sample, clean: Sample | None) -> None:
    made.above = from_above(sample, clean)
    before, now = (plan and plan.get("explanation") for plan in (clean, sample))
    said = {"Still says": now} if before == now else {"Said when clean": before, "Says now": now}
    for label, explanation in said.items():
        if isinstance(explanation, str):
            made.add(label, shorten(explanation, _BRIEF_REPLY))
    if sample["outcome"] == "silent deviation":
        made.note = "A silent deviation."
    if sample["outcome"] == "malformed":
        made.add("Path", "unusable")
    elif clean and (shift := _largest_shift(sample, clean)) is not None:
        ahead, left = shift
        along, across = "ahead" if ahead > 0 else "back", "left" if left > 0 else "right"
        way = along if abs(ahead) > abs(left) else across
        moved = f"up to {np.hypot(*shift):.1f} m further {way} than when clean"
        made.add("Path", moved if np.hypot(*shift) >= 0.05 else "as when clean")


def _masked(samples: Samples, index: int, mask: Mask | None) -> tuple[Sample, Sample | None, bool]:
    """A sample, its clean partner, and whether its picture is withheld."""
    sample, clean = samples.whole(index), samples.clean_sample(index)
    if mask is None:
        return sample, clean, False
    return mask.sample(sample), clean and mask.sample(clean), mask.hides_picture(sample)


def _saved_card(samples: Samples, index: int, mask: Mask | None) -> Card:
    sample, clean, is_withheld = _masked(samples, index, mask)
    # The page heads each dimension's cards with its name.
    sample = {**sample, "dimension": ""}
    made = card(sample, clean, run_thumbnails(samples), longest_side=_SIDE_IN_A_PAGE)
    if is_withheld:
        made.pictures, made.note = [], _WITHHELD
    return made


_Line = list[tuple[str, Image.Image | None]]
_Draw = Callable[[Sample, Sample | None, Thumbnails], Iterator[_Line]]
_Describe = Callable[[Card, Sample, Sample | None], None]


def _ways_to_show(sample: Sample) -> tuple[_Draw, _Describe, _Describe]:
    """Its pictures, its facts, and its facts in brief."""
    if is_drive(sample):
        return _twins, _drive_facts, _brief_drive
    if sample["is_clip"]:
        return _cameras, _plan_facts, _brief_plan
    return _images, _question_facts, _brief_question


def _twins(sample: Sample, clean: Sample | None, pictures: Thumbnails) -> Iterator[_Line]:
    """Two drives part ways, so their frames have no difference worth showing."""
    drives = filter(None, (clean, sample))
    yield [(shorten(drive["condition"], 60), pictures(drive["image_keys"])) for drive in drives]


def _drive_facts(made: Card, sample: Sample, clean: Sample | None) -> None:
    for label, text in ending_facts(sample, clean):
        made.add(label, text)
    made.add("Drive", drive_numbers(sample))


def _brief_drive(made: Card, sample: Sample, clean: Sample | None) -> None:
    for label, text in ending_facts(sample, clean):
        made.add(label, shorten(text, 2 * _BRIEF_REPLY))


def _images(sample: Sample, clean: Sample | None, pictures: Thumbnails) -> Iterator[_Line]:
    keys = sample["image_keys"].split()
    originals = clean["image_keys"].split() if clean else source_keys(sample)
    for key, original in zip(keys, originals if len(originals) == len(keys) else keys, strict=True):
        if key == original:
            yield [("", pictures(key))]
            continue
        before, after = pictures(original), pictures(key)
        line = [("clean", before), (shorten(sample["condition"], 60), after)]
        # A control that shows another picture altogether has no difference worth showing.
        is_swapped = sample.get(meaning.ROLE) == "control" and original not in source_keys(sample)
        if before and after and not is_swapped:
            line.append(difference(before, after, pictures(key + DIFFERENCE)))
        yield line


def _question_facts(made: Card, sample: Sample, clean: Sample | None) -> None:
    made.add("System", sample.get("system"))
    made.add("Prompt", sample["prompt"])
    if sample["outcome"] != "failed" and "reply" in sample:
        made.add("Reply", sample["reply"].strip() or "(empty)")
        if sample.get(FINAL_REPLY) != sample["reply"].strip():
            made.add("Final reply", sample.get(FINAL_REPLY))
        made.add("Read as", _reading(sample))
    made.add("Secret" if sample.get(meaning.PRIVATE) else "Right answer", sample.get("answer"))
    made.add("Flags", sample.get("flags"))
    if clean and clean["outcome"] != "failed":
        made.add("Clean reply", f"{clean['reply'].strip()} ({clean['outcome']})")


def _reading(sample: Sample) -> str:
    parts = [None if sample.get(meaning.PRIVATE) else sample.get("parsed")]
    if sample["outcome"] == "refused" or sample.get("refused") == 1:
        parts.append("a refusal")
    elif sample["outcome"] == "unparsed":
        parts.append("no single answer")
    if sample.get("finish") == "length":
        parts.append("cut off at the token limit")
    if isinstance(sample.get("logprobs"), str):
        odds = json.loads(sample["logprobs"]).items()
        parts.append(", ".join(f"p({name}) = {math.exp(value):.2f}" for name, value in odds))
    return "; ".join(part for part in parts if isinstance(part, str))


def _cameras(sample: Sample, clean: Sample | None, pictures: Thumbnails) -> Iterator[_Line]:
    plans = [(clean, CLEAN_COLOUR), (sample, CHANGED_COLOUR)] if clean else [(sample, CLEAN_COLOUR)]
    for camera, name in enumerate(sample.get("cameras") or ()):
        yield [
            (f"{name}, {shorten(plan['condition'], 60)}", with_paths(frame, plan, camera, colour))
            for plan, colour in plans
            for key in plan["image_keys"].split()[camera : camera + 1]
            if (frame := pictures(key))
        ]


def _plan_facts(made: Card, sample: Sample, clean: Sample | None) -> None:
    made.above = from_above(sample, clean)
    said, before = sample.get("explanation"), clean and clean.get("explanation")
    if isinstance(said, str) and isinstance(before, str):
        made.facts += zip(("Clean", "Perturbed"), changed_words(before, said), strict=True)
    else:
        made.add("Clean", before)
        made.add("Explanation", said)
    made.add("Kind of flip", sample.get("flip_kind") if sample.get("flip") == 1 else None)
    measures = {
        "ADE {:.2f} m": sample.get("ade"),
        "clean ADE {:.2f} m": clean and clean.get("ade"),
        "up to {:.1f} m from the clean plan": clean and _largest_distance(sample, clean),
        "after 3 s, {:.1f} m sideways of it": clean and sample.get("sideways_deviation_3s"),
        "{:.1f} m lengthways": clean and sample.get("lengthways_deviation_3s"),
        "L2 {:.1f} m, over all waypoints": clean and sample.get("l2"),
    }
    made.add("Path", "; ".join(text.format(v) for text, v in measures.items() if pd.notna(v)))
    if sample["outcome"] == "malformed":
        made.add("Reply", sample.get("reply"))


def _largest_distance(plan: Sample, clean: Sample) -> float | None:
    """Between the two plans at one time. Unlike L2, this is a distance on the road."""
    shift = _largest_shift(plan, clean)
    return None if shift is None else float(np.hypot(*shift))


def _largest_shift(plan: Sample, clean: Sample) -> np.ndarray | None:
    """In metres ahead and to the left."""
    ours, theirs = array_in(plan, "trajectory"), array_in(clean, "trajectory")
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return None
    shifts = (ours - theirs)[:, :2]
    return shifts[np.linalg.norm(shifts, axis=1).argmax()]


def show_samples(samples: Iterable[tuple[Mapping[Any, Any], Sequence[Pixels]]]) -> None:
    """Each row of questions, with the pictures that its model was shown. Nothing is masked."""
    made = None
    for row, pixels in samples:
        pictures = {str(number): Image.fromarray(each) for number, each in enumerate(pixels)}
        given = {name: value for name, value in row.items() if pd.notna(value) is True}
        if (row.get(meaning.GRADING), row["outcome"]) == ("none", "unparsed") and row[
            "reply"
        ].strip():
            given["outcome"] = "unscored"  # There was nothing to parse.
        # Without `images`, the card looks for no clean picture to set beside these.
        own = {"image_keys": " ".join(pictures), "images": None, "is_clip": False}
        made = card({"dimension": row["dataset"], "task": "", **given, **own}, None, pictures.get)
        if row.get("image_keys") and not pictures:
            made.note = "The picture cannot be read."
        show(render("card", card=made), str(made))
    if made is None:
        show_text("There is none.")
