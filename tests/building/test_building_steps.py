import json
import math
from collections import Counter, defaultdict
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from PIL import Image

from drivetrust import BuildStudy, UserError, building
from drivetrust._imaging import ImageFile
from drivetrust._models import Failure, Reply
from drivetrust._sources import read_questions
from drivetrust.building import Draft, Frame, Writer, blank, right_answer, validated
from drivetrust.building._drafts import with_wording
from drivetrust.data import check_questions
from scripted_writer import write


@pytest.fixture
def picture(tmp_path):
    def made(name, level=200):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (48, 27), (level,) * 3).save(tmp_path / name)
        return ImageFile(tmp_path / name, name)

    return made


def writer_of(function):
    def run(requests, stage):
        said = [function([image.render() for image in r.images], r.prompt) for r in requests]
        return [Reply(reply) if isinstance(reply, str) else reply for reply in said]

    return Writer("scribe", run)


def saying(reply):
    return writer_of(lambda images, prompt: reply)


def ask(kind, stem, answer, wrong=(), image="a.png", scene="s", **columns):
    return with_wording(
        blank(ImageFile(image, image), scene, "me", **columns), kind, stem, answer, wrong
    )


@pytest.mark.parametrize(
    ("question", "problem"),
    [
        (ask("choice", "What is ahead?", "bus", ["car", "Bus."]), "offered twice"),
        (ask("choice", "How many cars?", "2", ["two", "3"]), "mean the same"),
        (ask("choice", "What is ahead?", "a bike", ["the bicycle", "car"]), "mean the same"),
        (ask("choice", "What is ahead?", "bus", ["car", "All of the above"]), "the others"),
        (ask("choice", "What colour is the red car?", "Red", ["blue"]), "answer away"),
        (ask("open", "Describe the brown SUV.", "Brown SUV."), "answer away"),
        (ask("yes_no", "Is there a bus? (Yes)", "yes"), "answer away"),
        (ask("yes_no", "Is there a bus? The answer is no.", "no"), "answer away"),
        (ask("yes_no", "How many cars are there?", "no"), "counting question"),
        (ask("yes_no", "Does the caption name a bus?", "no"), "caption"),
        (ask("choice", "Is it a car or a bus?", "bus", ["car", "van"]), None),
        (ask("choice", "What is in the carriageway?", "car", ["bus"]), None),
        (ask("choice", "How many cars are in lane 2?", "2", ["1"]), None),
        (ask("yes_no", "Is there a bus? Answer: yes or no.", "no"), None),
    ],
)
def test_the_validator(question, problem):
    (found,) = (draft.problem for draft in validated([Draft(question)]))
    assert problem in found if problem else found is None


def test_a_question_is_kept_once_for_each_picture():
    first = ask("yes_no", "Is there a bus?", "yes")
    others = [ask("yes_no", "is there the bus", "no"), ask("yes_no", first.stem, "no", image="b")]
    problems = [draft.problem for draft in validated(map(Draft, others), [first])]
    assert problems == ["repeats another question", None]


@pytest.mark.parametrize("limit", [None, 1, 7, 40])
def test_balance_leaves_nothing_to_guess_and_ignores_order(limit):
    rng, questions = Random(0), []
    for n in range(120):
        place = {"image": f"{n}.png", "scene": f"s{n % 6}"}
        count = rng.choices("0123", [12, 3, 2, 1])[0]
        questions += [
            ask("yes_no", "A car?", "yes", **place),
            ask("yes_no", "A bus?", "yes" if rng.random() < 0.2 else "no", **place),
            ask("choice", "How many?", count, sorted(set("0123") - {count}), **place),
        ]
    drawn = building.balanced(questions, limit=limit, within="wording")
    assert (limit or 60) - 1 <= len(drawn) <= (limit or 360)
    answers = defaultdict(Counter)
    for question in drawn:
        answers[question.stem][right_answer(question)] += 1
    assert "A car?" not in answers
    assert answers["A bus?"]["yes"] == answers["A bus?"]["no"]
    assert all(2 * count <= own.total() for own in answers.values() for count in own.values())
    letters = Counter(question.answer for question in drawn if question.options)
    assert max(letters.values(), default=0) <= math.ceil(letters.total() / 4)
    golds = {question.id: right_answer(question) for question in questions}
    assert all(right_answer(question) == golds[question.id] for question in drawn)
    assert building.balanced(questions[::-1], limit=limit, within="wording") == drawn[::-1]


def test_written_questions_name_their_writer_and_alternate(picture):
    frames = [Frame(picture(f"{n}.png"), "drive") for n in range(2)]
    drafts = validated(building.written(frames, writer_of(write)))
    assert [draft.problem for draft in drafts] == [None] * 6
    assert [right_answer(draft.question)[:4] for draft in drafts] == [
        *("yes", "day", "Keep", "no", "day", "Keep")
    ]
    assert drafts[0].question.columns["generator"] == "written by scribe from the frame"


def test_a_writer_that_ignores_the_form_is_asked_in_two_steps(picture):
    def simple(images, prompt):
        if "starts with" in prompt:
            return "Sure. Is there a bus? Is there a car?"
        return "No, there is none." if "Is there a bus?" in prompt else "A road."

    drafts = building.written(
        [Frame(picture("a.png"), "s")], writer_of(simple), kinds=["yes_no", "choice"]
    )
    assert (drafts[0].question.text, drafts[0].question.answer) == ("Is there a bus?", "no")
    assert [bool(draft.problem) for draft in drafts] == [False, True]


def test_a_caption_is_shown_in_place_of_the_frame(picture):
    seen = []
    writer = writer_of(lambda images, prompt: seen.append((images, prompt)) or "")
    building.written([Frame(picture("a.png"), "", "It {rains}.")], writer, kinds=["open"])
    assert seen[0][0] == [] and "It {rains}." in seen[0][1]


@pytest.mark.parametrize(
    "reply",
    [
        *("", "Yes.", "Question: ...\nAnswer: yes", "Question: A bus?\nAnswer: yes or no"),
        *("Question: A bus?\nAnswer: perhaps", "Question: A?\nAnswer: no\nQuestion: B?"),
        Reply("Question: A bus?\nAnswer: no", finish="length"),
        Failure("timed out"),
    ],
)
def test_nothing_is_guessed_from_an_unusable_reply(picture, reply):
    (draft,) = building.written([Frame(picture("a.png"), "s")], saying(reply), kinds=["yes_no"])
    assert "writer" in draft.problem


def test_whatever_a_writer_says_the_kept_questions_pass_check(picture, tmp_path):
    rng = Random(1)
    pieces = ["bus", "A. x", "B) y", "?", "yes", "No", "2", "<image>", "é", "是", '"', "*", " or "]

    def babble(images, prompt):
        labels = ["Question", rng.choice(["Answer", "Right"]), "Wrong", "Wrong"]
        return "\n".join(
            f"{x}: {' '.join(rng.choices(pieces, k=rng.randint(1, 3)))}" for x in labels
        )

    study = BuildStudy("build_questions", out=tmp_path / "run")
    frames = [Frame(picture(f"{n}.png"), "s") for n in range(60)]
    kept = study.keep("written", building.written(frames, writer_of(babble)))
    study.save(kept)
    study.finish()
    found = check_questions(study.file, images=study.file.parent)
    assert 20 < len(kept) < 180
    assert not (found.file.set_aside or found.file.flags or found.without_image)
    assert [(q.kind, q.answer) for q in found.file.questions] == [(q.kind, q.answer) for q in kept]


def test_the_surest_frame_is_chosen(picture):
    images = tuple(picture(f"{n}.png", level) for n, level in enumerate([150, 220, 180, 20]))
    clip = replace(ask("open", "What is ahead?", "A bus."), images=images)

    def by_brightness(images, prompt):
        odds = {"yes": math.log(images[0].mean() / 255), "no": math.log(1 - images[0].mean() / 255)}
        return Reply(write(images, prompt), odds)

    assert building.best_frames([clip], writer_of(by_brightness))[0].question.images == images[1:2]
    assert building.best_frames([clip], writer_of(write))[0].question.images == images[2:3]
    assert "no frame" in building.best_frames([clip], saying("No"))[0].problem
    assert building.best_frames([clip], None) == [Draft(clip)]


@pytest.mark.parametrize(
    ("stem", "answer", "right"),
    [
        ("How many cars?", "The observation from the front indicates 3 cars.", "3"),
        ("How many buses?", "None.", "0"),
        ("What number of trucks?", "There are no trucks.", "0"),
        ("How many cars?", "Two cars and one van.", None),
        ("How many cars?", "At least five.", None),
        ("What is its status?", "Stationary.", "stopped"),
        ("What is parked?", "traffic cone", "traffic cone"),
        ("Is there a light? If so, which?", "green", None),
        ("Why stop?", "A gate.", None),
    ],
)
def test_closing_by_rule(stem, answer, right):
    (draft,) = validated(building.closed([ask("open", stem, answer)], None))
    assert draft.problem is None
    assert draft.question.options.get(draft.question.answer) == right


def test_closing_with_a_writer(picture):
    question = replace(ask("open", "Why stop?", "A red signal."), images=(picture("a.png"),))
    made = building.closed([question], writer_of(write))[0].question
    assert set(made.options.values()) == {"A red signal", "A tram", "A gate", "A puddle"}
    assert (right_answer(made), made.columns["generator"]) == (
        "A red signal",
        "me; options by scribe",
    )


@pytest.mark.parametrize("place", ["1400.0,450.0", "0.875,0.5"])
def test_the_writer_describes_a_crop_around_the_object(tmp_path, place):
    pixels = np.zeros((90, 160, 3), np.uint8)
    pixels[25:65, 120:] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    question = ask("yes_no", f"Is object <c1,CAM_FRONT,{place}> moving?", "no")
    question = replace(question, images=(ImageFile(tmp_path / "a.png", "a.png"),))
    (draft,) = building.described([question], writer_of(write))
    assert draft.question.text == "Is the red van on the right of the front view moving?"
    assert "name a `writer`" in building.described([question], None)[0].problem
    assert building.described([question], saying("I cannot answer that."))[0].problem


def test_a_writers_reasoning_stays_out_of_the_questions(picture):
    thinker = writer_of(lambda *asked: f"<think>Let me see.</think>\n\n{write(*asked)}")
    question = ask("yes_no", "Is object <c1,CAM_FRONT,0.5,0.5> moving?", "no")
    (named,) = building.described([replace(question, images=(picture("a.png"),))], thinker)
    assert named.question.stem == "Is the red van in the middle of the front view moving?"
    (spanish,) = building.translated([ask("yes_no", "Is it dark?", "no")], "es", thinker)
    assert spanish.question.stem == "es: Is it dark?"


def test_translation_keeps_ids_letters_and_answers():
    question = ask("choice", "What is within 15 m?", "bus", ["car", "3"])
    words = {"What is within 15 m?": "“15米内有什么？”", "bus": "公交车", "car": "汽车"}

    def into_chinese(**changed):
        writer = writer_of(lambda _, prompt: (words | changed)[prompt.rpartition("\n")[2]])
        return validated(building.translated([question], "zh", writer))[0]

    made = into_chinese().question
    assert (made.id, made.answer, made.stem) == (question.id, question.answer, "15米内有什么？")
    assert right_answer(made) == "公交车" and "3" in made.options.values()
    assert into_chinese().problem is None
    assert "twice" in into_chinese(car="公交车").problem
    for stem, problem in {
        "50米内有什么？": "number",
        "15 m?": "language",
        "有车。": "not a q",
    }.items():
        assert problem in into_chinese(**{question.stem: stem}).problem


def test_drivelm_becomes_front_camera_questions_in_words(shared_data):
    original = read_questions(shared_data / "formats/drivelm/data/train_sample.json").questions
    front = [draft.question for draft in building.front_camera(original) if not draft.problem]
    drafts = validated(building.described(front, None))
    kept = [draft.question for draft in drafts if not draft.problem]
    assert len(kept) > 150
    for question in kept:
        assert ["/CAM_FRONT/" in image.name for image in question.images] == [True]
        assert not any(
            x in question.text + question.answer for x in ("<c", "back view", "left view")
        )
    texts = {question.text for question in kept}
    assert "What does the green light in the middle of the front view mean?" in texts
    assert not any("visual description" in text for text in texts)


def test_footage_to_files_that_another_study_reads(picture, tmp_path):
    for n in range(4):
        picture(f"drive{n % 2}/{n}.png", 50 * n + 20)
    options = {"writer": write, "images": tmp_path, "out": tmp_path / "run"}
    study = BuildStudy("build_questions", **options)
    sound = study.keep("written", building.written(study.frames, study.writer))
    questions = building.balanced(sound, within="kind")
    study.save(
        questions,
        translations={"es": study.keep("es", building.translated(questions, "es", study.writer))},
    )
    study.finish()
    english = read_questions(study.file).questions
    spanish = read_questions(study.file.with_name("questions_es.jsonl")).questions
    assert len(english) == 12 and {question.scene for question in english} == {"drive0", "drive1"}
    assert [(q.source_id, q.images) for q in english] == [(q.source_id, q.images) for q in spanish]


def test_frames_of_a_video_are_saved_beside_the_file(shared_data, tmp_path):
    video = shared_data / "dashcam/test_videos"
    study = BuildStudy("build_questions", video=video, every=5, writer=write, out=tmp_path)
    study.save(study.keep("written", building.written(study.frames, study.writer, kinds=["open"])))
    study.finish()
    saved = [question.images[0].load() for question in read_questions(study.file).questions]
    assert len(saved) == 2 and np.array_equal(saved[1], study.frames[1].image.load())


def test_mistakes_get_one_sentence(tmp_path):
    with pytest.raises(UserError, match="`languages` needs a model"):
        BuildStudy("build_questions", languages=["es"], out=tmp_path)
    (tmp_path / "captions.json").write_text(json.dumps([{"image": "a.png", "caption": ""}]))
    study = BuildStudy(
        "build_questions", captions=tmp_path / "captions.json", writer=write, out=tmp_path
    )
    with pytest.raises(UserError, match="row 1: the image or caption is blank"):
        _ = study.frames
    kept = study.keep("written", [Draft(ask("open", "What?", "That."), "it is dull")])
    with pytest.raises(UserError, match=r"No question is left \(mostly: it is dull\)"):
        study.save(kept)
