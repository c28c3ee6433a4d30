"""Closed questions from nuScenes' boxes, asked only where the picture can settle them."""

from collections.abc import Iterable, Iterator
from random import Random

from drivetrust._data import Kind, Question
from drivetrust._sources import Sighting, View
from drivetrust.building._categories import plural
from drivetrust.building._drafts import (
    MOST_COUNTED,
    Draft,
    blank,
    nearby_numbers,
    with_columns,
    with_wording,
)

GENERATOR = "nuScenes annotations"

# No cones: the lidar misses them, so that many in plain view have no box.
_NOUNS = {
    "human.pedestrian.adult": "pedestrian",
    "human.pedestrian.child": "pedestrian",
    "human.pedestrian.construction_worker": "pedestrian",
    "human.pedestrian.police_officer": "pedestrian",
    "vehicle.car": "car",
    "vehicle.truck": "truck",
    "vehicle.bus.bendy": "bus",
    "vehicle.bus.rigid": "bus",
    "vehicle.construction": "construction vehicle",
    "vehicle.motorcycle": "motorcycle",
    "vehicle.bicycle": "bicycle",
}
# Categories that somebody could fairly call by the noun.
_LOOKALIKES = {
    "pedestrian": ("human.",),
    "car": ("vehicle.emergency", "vehicle.truck"),  # nuScenes counts pickups as trucks.
    "truck": ("vehicle.construction", "vehicle.trailer", "vehicle.emergency.ambulance"),
    "construction vehicle": ("vehicle.truck",),
    "bicycle": ("static_object.bicycle_rack",),  # Bicycles in a rack have no boxes of their own.
}
_VEHICLES = ("car", "truck", "bus", "construction vehicle", "motorcycle", "bicycle")
_STATES = (
    {
        "vehicle.moving": "moving",
        "vehicle.stopped": "stopped in traffic",
        "vehicle.parked": "parked",
    },
    {
        "pedestrian.moving": "walking",
        "pedestrian.standing": "standing",
        "pedestrian.sitting_lying_down": "sitting or lying",
    },
    {"cycle.with_rider": "with a rider", "cycle.without_rider": "without a rider"},
)
_RANGES = (15, 25, 40)
_SMALL = ("pedestrian", "motorcycle", "bicycle")
"""Not asked about at the longest range, where they are a few pixels and may have no box."""
_MARGIN = 1.2
"""Distance is hard to judge, so no object asked about lies within this factor of a limit."""


def from_annotations(views: Iterable[View]) -> list[Draft]:
    """Return drafts of existence, count, status and object questions about annotated frames.

    `views` is `study.views`. A question is made only where the boxes leave one possible answer. The
    drafts have the columns `template_type`, `sample_token` and `camera`, and still need to be
    `balanced`.
    """
    return [Draft(question) for view in views for question in _view_questions(view)]


def single_objects(views: Iterable[View]) -> list[Draft]:
    """Return drafts about the frames of `study.views` that show exactly one road user.

    They are Single-DriveLM's four types of question: object, presence, status and count. Besides
    the columns of `from_annotations` they have `single_object` and `vehicle_type`.
    """
    drafts = []
    for view in views:
        users = _road_users(view)
        if len(users) == 1 and users[0].clear and users[0].category in _NOUNS:
            noun = _NOUNS[users[0].category]
            kind = "two-wheeler" if noun in ("motorcycle", "bicycle") else noun
            columns = {"single_object": noun, "vehicle_type": kind if noun in _VEHICLES else ""}
            drafts += [
                Draft(with_columns(q, **columns))
                for q in _single_object_questions(view, users[0], noun)
            ]
    return drafts


def _view_questions(view: View) -> Iterator[Question]:
    for noun in dict.fromkeys(_NOUNS.values()):
        possible = [seen for seen in view.sightings if _could_be(seen, noun)]
        certain = [seen for seen in possible if seen.clear and _NOUNS.get(seen.category) == noun]
        for limit in _RANGES[:-1] if noun in _SMALL else _RANGES:
            least = sum(seen.distance <= limit / _MARGIN for seen in certain)
            most = sum(seen.distance <= limit * _MARGIN for seen in possible)
            where = f"in the image within {limit} m of the camera"
            if least or not most:
                stem = f"Is there a {noun} {where}?"
                yield _question(view, "exist", "yes_no", stem, "yes" if least else "no")
            if least == most <= MOST_COUNTED:
                yield _count(view, f"How many {plural(noun)} are {where}?", least)
        if (nearest := _unambiguous_nearest(possible)) in certain and nearest:
            yield from _status(view, f"the nearest {noun}", nearest)
    if (nearest := _unambiguous_nearest(_road_users(view))) and nearest.category in _NOUNS:
        yield _object(view, "What is the nearest road user in the image?", nearest)


def _single_object_questions(view: View, seen: Sighting, noun: str) -> Iterator[Question]:
    yield _object(view, "What is the road user in the image?", seen)
    for asked, answer in ((noun, "yes"), (_wrong_nouns(view, seen)[0], "no")):
        yield _question(view, "presence", "yes_no", f"Is there a {asked} in the image?", answer)
    yield from _status(view, f"the {noun}", seen)
    yield _count(view, f"How many {plural(noun)} are in the image?", 1)


def _question(
    view: View, template: str, kind: Kind, stem: str, answer: str, wrong: Iterable[str] = ()
) -> Question:
    columns = {"template_type": template, "sample_token": view.sample_token, "camera": view.camera}
    base = blank(view.image, view.scene, GENERATOR, **columns)
    return with_wording(base, kind, stem, answer, list(wrong))


def _count(view: View, stem: str, number: int) -> Question:
    return _question(view, "count", "choice", stem, str(number), nearby_numbers(number))


def _status(view: View, subject: str, seen: Sighting) -> Iterator[Question]:
    for states in _STATES:
        if seen.attribute in states:
            wrong = [text for name, text in states.items() if name != seen.attribute]
            stem = f"What is the status of {subject} in the image?"
            yield _question(view, "status", "choice", stem, states[seen.attribute], wrong)


def _object(view: View, stem: str, seen: Sighting) -> Question:
    wrong = _wrong_nouns(view, seen)[:3]
    return _question(view, "object", "choice", stem, _NOUNS[seen.category], wrong)


def _wrong_nouns(view: View, seen: Sighting) -> list[str]:
    """The kinds of road user that this one certainly is not, shuffled by the frame's name."""
    has_rider = seen.attribute == "cycle.with_rider"
    nouns = [*_VEHICLES, *["pedestrian"] * (not has_rider)]
    others = [noun for noun in nouns if not _could_be(seen, noun)]
    Random(view.image.name).shuffle(others)
    return others


def _could_be(seen: Sighting, noun: str) -> bool:
    return _NOUNS.get(seen.category) == noun or seen.category.startswith(_LOOKALIKES.get(noun, ()))


def _road_users(view: View) -> list[Sighting]:
    kinds = ("human.", "vehicle.", "animal", "static_object.bicycle_rack")
    return [seen for seen in view.sightings if seen.category.startswith(kinds)]


def _unambiguous_nearest(sightings: list[Sighting]) -> Sighting | None:
    if not sightings or not sightings[0].clear or sightings[0].distance > _RANGES[-1]:
        return None
    rivals = (other.distance < _MARGIN * sightings[0].distance for other in sightings[1:])
    return None if any(rivals) else sightings[0]
