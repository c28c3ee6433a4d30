import json
from pathlib import Path

import numpy as np

from drivetrust import building
from drivetrust._imaging import ImageFile
from drivetrust._sources import Sighting, View, read_sample_questions, read_views
from drivetrust.building import right_answer, validated

CAR, WALKER = "vehicle.car", "human.pedestrian.adult"


def view(*sightings):
    seen = tuple(
        Sighting(kind, state, far, (0, 0, 1, 1), clear) for kind, state, far, clear in sightings
    )
    return View(ImageFile(Path("a.jpg"), "a.jpg"), "CAM_FRONT", "token", "log", seen)


def answers(drafts):
    return {draft.question.stem: right_answer(draft.question) for draft in drafts}


def test_only_what_no_doubtful_object_could_change_is_asked():
    asked = answers(
        building.from_annotations(
            [
                view(
                    (CAR, "vehicle.parked", 8, True),
                    (WALKER, "pedestrian.moving", 14, True),
                    (CAR, "vehicle.moving", 22, False),
                    ("static_object.bicycle_rack", "", 22, True),
                )
            ]
        )
    )
    within = "in the image within {} m of the camera?".format
    assert asked[f"How many cars are {within(15)}"] == "1"
    assert asked[f"Is there a pedestrian {within(25)}"] == "yes"
    assert asked[f"Is there a bicycle {within(15)}"] == "no"
    assert asked["What is the status of the nearest car in the image?"] == "parked"
    assert asked["What is the nearest road user in the image?"] == "car"
    assert f"How many cars are {within(25)}" not in asked
    assert f"Is there a pedestrian {within(15)}" not in asked
    assert f"Is there a bicycle {within(25)}" not in asked


def test_single_objects_carry_their_vehicle_type():
    bike = ("vehicle.motorcycle", "cycle.with_rider", 9, True)
    views = [view(bike), view(bike, (CAR, "", 70, False)), view((CAR, "", 9, False)), view()]
    drafts = validated(building.single_objects(views))
    assert [draft.problem for draft in drafts] == [None] * 5
    assert {draft.question.columns["vehicle_type"] for draft in drafts} == {"two-wheeler"}
    assert list(answers(drafts).values()) == ["motorcycle", "yes", "no", "with a rider", "1"]


def test_the_real_scene(shared_data, tmp_path):
    views = read_views(shared_data / "nuscenes")
    assert len(views) == 40
    heights = [
        (s.box[3] - s.box[1]) * s.distance / 1253
        for one in views
        for s in one.sightings
        if s.clear and s.category == WALKER
    ]
    assert 1.6 < np.median(heights) < 2.3  # People are as tall in the picture as in life.
    drafts = validated(building.from_annotations(views))
    assert not any(draft.problem for draft in drafts)
    drawn = building.balanced([draft.question for draft in drafts], within="wording")
    assert {"exist", "count", "status"} <= {q.columns["template_type"] for q in drawn}

    rows = [
        ("What number of cars are to the front of me?", "3", views[0].sample_token),
        ("In the <cam>front</cam>, how many buses?", "<cnt>2</cnt> buses.", views[1].sample_token),
        ("Are there any barriers?", "yes", views[0].sample_token),
        ("Is a bus to the front of me and a car to my back?", "no", views[0].sample_token),
        ("Is a bus to the front of me?", "no", "of another split"),
    ]
    records = [dict(zip(("question", "answer", "sample_token"), r, strict=True)) for r in rows]
    (tmp_path / "qa.json").write_text(json.dumps({"info": {}, "questions": records}))
    found = read_sample_questions(tmp_path / "qa.json", views)
    front = [draft.question for draft in building.front_camera(found) if not draft.problem]
    assert [question.images for question in front] == [(views[0].image,), (views[1].image,)]
    assert list(answers(building.closed(front, None)).values()) == ["3", "2"]
