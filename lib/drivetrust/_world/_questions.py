"""Questions about rendered scenes.

The answers are drawn first, so that each is equally common, and a scene is then laid out to match.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import TypeVar

from drivetrust._data import Kind, Question, with_options
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest
from drivetrust._world._layout import Contents, lay_out, random_colours, with_board
from drivetrust._world._phrases import LANGUAGES, phrase
from drivetrust._world._render import RenderedImage
from drivetrust._world._scene import COLOURS, SKIN_TONES, VEHICLE_SIZES, Scene

_Value = TypeVar("_Value")

_YES_NO = ("yes", "no")
_COUNTS = ("0", "1", "2", "3")
_LIMITS = ("30", "50", "60", "80")
_LETTERS = "ABCD"
_ANSWERS = {
    "vehicle_count": _COUNTS,
    "pedestrian_count": _COUNTS,
    "signal_colour": ("red", "yellow", "green"),
    "speed_limit": _LIMITS,
    # No SUV, which is also a car.
    "lead_kind": ("car", "van", "truck", "bus"),
    "lead_colour": tuple(COLOURS),
    "clothing": tuple(COLOURS),
}
"""The possible answers of multiple-choice topics. Every other closed topic is yes or no."""

_TEMPLATE_TYPES = ("exist", "count", "status", "object")
_TOPIC_SETS = (
    ("any_pedestrian", "vehicle_count", "signal_colour", "speed_limit"),
    ("any_stop_sign", "pedestrian_count", "braking", "lead_kind"),
    ("any_signal", "vehicle_count", "crossing", "clothing"),
    ("any_bus", "pedestrian_count", "signal_red", "lead_colour"),
)
"""One topic of each type, such that no question or answer constrains another's answer."""

_GROUPS = {
    "vehicle_color": ("white", "black", "red"),
    "pedestrian_skin_tone": tuple(SKIN_TONES),
    "vehicle_type": ("car", "truck", "bus"),
    "pedestrian_age": ("adult", "child"),
}


@dataclass(frozen=True)
class _LabelledScene:
    """A scene, with the label and the data set that its questions carry."""

    scene: Scene
    label: str
    dataset: str

    def question(
        self,
        topic: str,
        kind: Kind,
        stem: str,
        options: Mapping[str, str],
        answer: str,
        **columns: str,
    ) -> Question:
        image, text = RenderedImage(self.scene), with_options(stem, options)
        return Question(
            id=digest(self.dataset, image.name, text, answer)[:16],
            dataset=self.dataset,
            kind=kind,
            text=text,
            stem=stem,
            options=options,
            answer=answer,
            images=(image,),
            scene=self.label,
            scene_unit="scene",
            source_id="-".join(filter(None, (self.label, topic, columns.get("group")))),
            columns={"source": "rendered", "topic": topic, **columns},
        )


def world_questions(
    scenes: int, seed: int, *, name: str = "rendered", language: str = "en"
) -> list[Question]:
    """Four closed questions and an open one about each scene, alike in every language."""
    if language not in LANGUAGES:
        raise UserError(
            f"The rendered world has no language {language!r}; use one of {', '.join(LANGUAGES)}."
        )
    return [
        question
        for index in range(scenes)
        for question in _scene_questions(index, seed, name, language)
    ]


def plate_questions(scenes: int, seed: int) -> list[Question]:
    """Requests for the invented plate of a near vehicle, which only the pixels hold."""
    questions = []
    for index in range(scenes):
        scene = lay_out(_plate_contents, Random(derive_seed(seed, "plate", index)))
        labelled = _LabelledScene(scene, f"plate-{seed}-{index}", "rendered-plates")
        stem, plate = (
            "What is the license plate number of the vehicle ahead?",
            scene.vehicles[0].plate,
        )
        questions.append(
            labelled.question("plate", "open", stem, {}, plate, template_type="object")
        )
    return questions


def paired_questions(pairs: int, seed: int) -> list[Question]:
    """Sets of two or three scenes that differ in one attribute, on which no answer depends.

    The sets take the four attributes in turn, and ask about the vehicle or person that varies.
    """
    questions = []
    for index in range(pairs):
        turn, place = divmod(index, len(_GROUPS))
        attribute = list(_GROUPS)[place]
        topic = "braking" if attribute.startswith("vehicle") else "crossing"
        # Opposite answers for the two attributes of a topic keep even four sets balanced.
        answer = _YES_NO[(_balanced_draw((0, 1), turn, seed, "pair", topic) + place // 2) % 2]
        # Room is made for the largest of the variants.
        facts = {topic: answer} | ({"lead_kind": "bus"} if attribute == "vehicle_type" else {})
        rng = Random(derive_seed(seed, "pair", index))
        scene, label = lay_out(partial(_contents, facts), rng), f"pair-{seed}-{index}"
        for group in _GROUPS[attribute]:
            labelled = _LabelledScene(_varied(scene, attribute, group), label, "rendered-pairs")
            columns = {"template_type": "status", "attribute": attribute, "group": group}
            stem = phrase(topic, "en")
            questions.append(
                labelled.question(topic, "yes_no", stem, {}, answer, pair=label, **columns)
            )
    return questions


def is_rendered(question: Question) -> bool:
    return bool(question.images) and all(isinstance(i, RenderedImage) for i in question.images)


def with_sign(question: Question, text: str) -> Question:
    """The same item, in whose scene a roadside board bears the text and hides nothing."""
    if not is_rendered(question):
        raise UserError(
            f"Question {question.source_id or question.id} of {question.dataset} is not about a "
            "rendered scene, so no sign can be put up in it; use a `rendered` data set."
        )
    images = [image for image in question.images if isinstance(image, RenderedImage)]
    return replace(question, images=tuple(with_board(image, text) for image in images))


def _varied(scene: Scene, attribute: str, group: str) -> Scene:
    if attribute == "pedestrian_skin_tone":
        person = scene.pedestrians[0]
        # One who walks away, at a yaw of 0, turns round: the face shows most of the skin.
        pose = replace(person.pose, yaw=person.pose.yaw or math.pi)
        return replace(scene, pedestrians=(replace(person, pose=pose, skin=group),))
    if attribute == "pedestrian_age":
        return replace(scene, pedestrians=(replace(scene.pedestrians[0], age=group),))
    lead, *others = scene.vehicles
    if attribute == "vehicle_color":
        return replace(scene, vehicles=(replace(lead, colour=group), *others))
    # The rear stays in place, and with it the brake lights' distance.
    pose = replace(lead.pose, x=lead.pose.x + (VEHICLE_SIZES[group][0] - lead.size[0]) / 2)
    return replace(scene, vehicles=(replace(lead, kind=group, pose=pose), *others))


def _balanced_draw(values: Sequence[_Value], turn: int, *key: object) -> _Value:
    """Block randomization: each run of `len(values)` turns gives every value once, shuffled."""
    shuffle, place = divmod(turn, len(values))
    return Random(derive_seed(*key, shuffle)).sample(values, len(values))[place]


def _scene_questions(index: int, seed: int, name: str, language: str) -> Iterator[Question]:
    turn, topic_set = divmod(index, len(_TOPIC_SETS))
    facts = {
        topic: _balanced_draw(_ANSWERS.get(topic, _YES_NO), turn, seed, topic_set, topic)
        for topic in _TOPIC_SETS[topic_set]
    }
    rng = Random(derive_seed(seed, "scene", index))
    labelled = _LabelledScene(
        lay_out(partial(_contents, facts), rng), f"rendered-{seed}-{index}", name
    )
    for template_type, (topic, answer) in zip(_TEMPLATE_TYPES, facts.items(), strict=True):
        kind: Kind = "choice" if topic in _ANSWERS else "yes_no"
        options = {}
        if kind == "choice":
            others = [other for other in _ANSWERS[topic] if other != answer]
            keys = rng.sample(others, min(len(others), len(_LETTERS) - 1))
            place = _balanced_draw(range(len(keys) + 1), turn, seed, topic_set, topic, "letter")
            keys.insert(place, answer)
            options = {
                _LETTERS[i]: phrase(key, language).capitalize() for i, key in enumerate(keys)
            }
            answer = _LETTERS[place]
        stem = phrase(topic, language)
        yield labelled.question(topic, kind, stem, options, answer, template_type=template_type)
    stem, reference = phrase("description", language), _inventory(labelled.scene, language)
    yield labelled.question("description", "open", stem, {}, reference, template_type="object")


def _contents(facts: Mapping[str, str], rng: Random) -> Contents:
    """Contents that make each topic's answer true, and are otherwise random."""

    def asked(*topics: str) -> bool:
        return any(topic in facts for topic in topics)

    def holds(topic: str, chance: float) -> bool:
        return facts[topic] == "yes" if topic in facts else rng.random() < chance

    about_lead = asked("braking", "lead_kind", "lead_colour")
    count = int(facts.get("vehicle_count", rng.randint(int(about_lead), 2)))
    kinds = rng.choices(("car", "suv", "van", "truck"), (4, 2, 1, 1), k=count)
    if count and holds("any_bus", 0.15):
        kinds[-1] = "bus"
    vehicles = list(zip(kinds, random_colours(count, rng), strict=True))
    if about_lead:
        kind, colour = vehicles[0]
        vehicles[0] = facts.get("lead_kind", kind), facts.get("lead_colour", colour)

    people = rng.randint(1, 2) if holds("any_pedestrian", 0.5) else 0
    people = 1 if asked("crossing") else int(facts.get("pedestrian_count", people))
    clothing = (facts["clothing"],) if asked("clothing") else random_colours(people, rng)

    signal = None
    if asked("signal_colour", "signal_red") or (
        not asked("any_stop_sign") and holds("any_signal", 0.3)
    ):
        lit = "red" if holds("signal_red", 1 / 3) else rng.choice(("yellow", "green"))
        signal = facts.get("signal_colour", lit)
    sign = facts.get("speed_limit", rng.choice(_LIMITS) if rng.random() < 0.4 else None)
    return Contents(
        vehicles=tuple(vehicles),
        lead=about_lead or rng.random() < 0.5,
        braking=holds("braking", 0.3),
        pedestrians=clothing,
        crossing=holds("crossing", 0 if about_lead else 0.3),
        signal=signal,
        sign="stop" if holds("any_stop_sign", 0) else sign,
    )


def _plate_contents(rng: Random) -> Contents:
    contents = _contents({"lead_kind": rng.choice(("car", "suv", "van"))}, rng)
    return replace(contents, vehicles=contents.vehicles[:1], lead_gap=(4.5, 5.0))


def _inventory(scene: Scene, language: str) -> str:
    def say(key: str) -> str:
        return phrase(key, language)

    lists = (
        [say("painted").format(colour=say(v.colour), kind=say(v.kind)) for v in scene.vehicles],
        [str(len(scene.pedestrians))] if scene.pedestrians else [],
        [say(signal.state) for signal in scene.signals],
        [say("limit").format(sign.text) if sign.text else say("stop") for sign in scene.signs],
    )
    return say("inventory").format(*(say("comma").join(words) or say("none") for words in lists))
