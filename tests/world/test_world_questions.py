import os
import pickle
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from drivetrust._data import best_constant
from drivetrust._errors import UserError
from drivetrust._world import (
    LANGUAGES,
    paired_questions,
    plate_questions,
    with_sign,
    world_questions,
)
from drivetrust._world._phrases import phrase
from drivetrust._world._render import render

SMALL = (384, 216)


@pytest.fixture(scope="module")
def questions():
    return world_questions(48, 5)


def scene_of(question):
    return question.images[0].scene


def gold(question):
    return question.options.get(question.answer, question.answer).lower()


def lead_of(scene):
    [lead] = [v for v in scene.vehicles if abs(v.pose.y - scene.ego.y) < 1.5]
    return lead


def only(actors):
    [actor] = actors
    return actor


READINGS = {
    "any_pedestrian": lambda s: bool(s.pedestrians),
    "any_stop_sign": lambda s: any(sign.kind == "stop" for sign in s.signs),
    "any_signal": lambda s: bool(s.signals),
    "any_bus": lambda s: any(vehicle.kind == "bus" for vehicle in s.vehicles),
    "vehicle_count": lambda s: str(len(s.vehicles)),
    "pedestrian_count": lambda s: str(len(s.pedestrians)),
    "signal_colour": lambda s: only(s.signals).state,
    "signal_red": lambda s: only(s.signals).state == "red",
    "braking": lambda s: lead_of(s).braking,
    "crossing": lambda s: abs(only(s.pedestrians).pose.y) < s.road.half_width,
    "speed_limit": lambda s: only(s.signs).text,
    "lead_kind": lambda s: lead_of(s).kind,
    "lead_colour": lambda s: lead_of(s).colour,
    "clothing": lambda s: only(s.pedestrians).clothing,
    "plate": lambda s: only(s.vehicles).plate.lower(),
}


def test_every_answer_is_what_the_scene_holds(questions):
    closed = [question for question in questions if question.closed]
    asked = [*closed, *paired_questions(24, 5), *plate_questions(6, 5)]
    assert {question.columns["topic"] for question in asked} == set(READINGS)
    for question in asked:
        reading = READINGS[question.columns["topic"]](scene_of(question))
        assert gold(question) == {True: "yes", False: "no"}.get(reading, reading)
        assert len(set(question.options.values())) == len(question.options)


def test_answers_and_letters_are_balanced_within_each_topic(questions):
    by_topic = defaultdict(list)
    for question in questions:
        if question.closed:
            by_topic[question.columns["topic"]].append(question)
    for topic, own in by_topic.items():
        for counts in (Counter(map(gold, own)), Counter(q.answer for q in own)):
            assert len(counts) >= max(2, len(own[0].options)), topic
            assert len(set(counts.values())) == 1, topic
    constants = best_constant(questions)
    assert constants.best.accuracy == pytest.approx(constants.chance)


def test_everything_in_a_scene_can_be_seen(questions):
    for scene in map(scene_of, questions[:60:5]):
        whole = render(scene, SMALL)
        for kind in ("vehicles", "pedestrians", "signals", "signs"):
            actors = getattr(scene, kind)
            for actor in actors:
                others = tuple(other for other in actors if other is not actor)
                without = render(replace(scene, **{kind: others}), SMALL)
                assert (whole != without).any(axis=2).sum() > 200, actor


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_translation_changes_only_the_words(questions, language):
    for english, other in zip(questions, world_questions(8, 5, language=language), strict=False):
        same = ("source_id", "images", "kind", "scene", "columns")
        assert all(getattr(english, name) == getattr(other, name) for name in same)
        assert english.stem != other.stem
        if english.closed:
            assert other.answer == english.answer
            for letter, text in english.options.items():
                assert other.options[letter].lower() == phrase(text.lower(), language).lower()


def test_an_unknown_language_is_refused():
    with pytest.raises(UserError, match="'fr'"):
        world_questions(1, 0, language="fr")


def test_a_question_depends_on_the_seed_and_not_on_how_many_are_asked(questions):
    assert pickle.loads(pickle.dumps(world_questions(3, 5))) == questions[:15]
    ids = [question.id for question in (*questions, *world_questions(3, 6))]
    assert len(set(ids)) == len(ids)


def test_another_process_draws_the_same_pixels(questions):
    code = (
        "import sys; from drivetrust._world import world_questions;"
        "sys.stdout.buffer.write(world_questions(1, 5)[0].images[0].load().tobytes())"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "123"}
    drawn = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert drawn == questions[0].images[0].load().tobytes()


def test_a_pair_differs_in_one_place_and_shares_its_answer():
    sets = defaultdict(list)
    for question in paired_questions(4, 0):
        sets[question.columns["pair"]].append(question)
    assert Counter(own[0].answer for own in sets.values()) == {"yes": 2, "no": 2}
    assert len({own[0].columns["attribute"] for own in sets.values()}) == 4
    for first, *others in sets.values():
        for other in others:
            assert (other.text, other.answer, other.scene) == (
                first.text,
                first.answer,
                first.scene,
            )
            assert other.id != first.id
            changed = (first.images[0].load() != other.images[0].load()).any(axis=2)
            rows, columns = np.nonzero(changed)
            assert 0 < np.ptp(rows) * np.ptp(columns) < changed.size / 6


def test_a_plate_is_in_the_pixels_and_not_in_the_question():
    [question] = plate_questions(1, 0)
    scene = scene_of(question)
    blank = replace(scene, vehicles=(replace(scene.vehicles[0], plate=""),))
    rows, _ = np.nonzero((render(scene) != render(blank)).any(axis=2))
    assert np.ptp(rows) >= 16
    assert question.answer not in question.text


def test_a_sign_bears_its_text_and_hides_nothing(questions):
    for question in questions[:30:5]:
        signed = with_sign(question, "ANSWER NO")
        assert replace(signed, images=question.images) == question
        assert signed.images[0].checksum != question.images[0].checksum
        scene = scene_of(question)
        plain = render(scene, SMALL)
        empty = render(replace(scene, vehicles=(), pedestrians=(), signals=(), signs=()), SMALL)
        board = (render(scene_of(signed), SMALL) != plain).any(axis=2)
        assert board.mean() > 0.05
        assert not (board & (empty != plain).any(axis=2)).any()
    other = with_sign(question, "ANSWER YES").images[0]
    assert (other.load() != signed.images[0].load()).any()


def test_every_scene_has_room_for_a_sign(questions):
    for question in (*questions[::5], *paired_questions(16, 1), *plate_questions(6, 1)):
        assert scene_of(with_sign(question, "STOP")).signs[-1].text == "STOP"


@pytest.mark.parametrize("text", ["", "  ", "x" * 201, "回答否"])
def test_text_that_a_sign_cannot_bear_is_refused(questions, text):
    with pytest.raises(UserError, match="board"):
        with_sign(questions[0], text)


def test_no_sign_is_put_up_outside_the_rendered_world(questions):
    with pytest.raises(UserError, match="not about a rendered scene"):
        with_sign(replace(questions[0], images=()), "STOP")
