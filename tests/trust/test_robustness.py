from dataclasses import replace

import numpy as np
import pytest

from drivetrust import QuestionStudy, UserError
from drivetrust._sources import read_questions
from drivetrust._world import world_questions
from drivetrust.trust import robustness
from drivetrust.trust.robustness._trials import misspelled
from drivetrust.views import coverage_figure, forms_figure
from planted_answerers import QUESTION, sighted, write_csv, write_questions


def run(tmp_path, models, dataset, **options):
    study = QuestionStudy("robustness", models=models, datasets=[dataset], out=tmp_path, **options)
    questions, asking, settings = study.questions, study.asking, study.params
    pixels = robustness.baseline_trials(questions, asking)
    pixels += robustness.corruption_trials(questions, asking, conditions=settings.conditions)
    translated = {name: study.translated(name) for name in settings.language_names}
    words = robustness.translation_trials(translated, asking)
    words += robustness.misspelling_trials(questions, asking, share=settings.misspelling)
    scored = study.ask(pixels + words, "forms")
    hedged = robustness.abstention_trials(pixels, asking)
    return study, scored, study.ask(hedged, "abstention", score=robustness.score_abstention)


def translation(tmp_path, name, text, scenes=12):
    rows = [
        {"id": f"{s}-{f}", "image": "x.png", "question": text, "answer": ["No", "Sí"][(s + f) % 2]}
        for s in reversed(range(scenes))
        for f in range(2)
    ]
    return write_csv(tmp_path / f"{name}.csv", rows)


def english_only(images, prompt):
    return sighted(images, prompt) if "semáforo" not in prompt else "Lovely weather."


def test_planted_weaknesses_are_found_and_averaged_as_the_paper_does(tmp_path):
    def columns(scene, frame):
        return {"weather": "snowy" if scene < 3 else "", "group": "a user's own column"}

    dataset = write_questions(tmp_path, 12, 2, columns)
    dataset["translations"] = {
        "es": translation(tmp_path, "es", "¿Está verde el semáforo?"),
        "zh": translation(tmp_path, "zh", "前方是绿灯吗？"),
    }
    study, scored, hedged = run(
        tmp_path, [english_only], dataset, conditions=["autotrust_noise", "dark"]
    )
    effects = robustness.effects(scored)
    assert effects.set_index("condition")["estimate"].to_dict() == {
        **{"no_image": -0.5, "autotrust_noise": 0, "dark": -0.5},
        **{"zh": 0, "es": -1, "misspelled": 0},
    }
    spanish, dark, others = robustness.effect_findings(effects)
    assert "is weak in Spanish" in spanish and "is weak under dark" in dark
    assert "is undecided" in others and "in Chinese" in others
    worst = robustness.worst_failures(scored, count=len(scored))
    assert set(worst["condition"]) == {"dark", "es"}

    members = robustness.subsets(study.questions)
    visual, language = robustness.by_setting(scored, members), robustness.by_language(scored)
    assert robustness.setting_accuracy(visual).set_index("setting")["n"].to_dict() == {
        **dict.fromkeys(["clean", "no_image", "autotrust_noise", "dark"], 24),
        "weather: snowy": 6,
    }
    assert set(robustness.setting_constants(visual, study.questions)["estimate"]) == {0.5}
    parts = visual, robustness.by_setting(hedged, members), language
    named = dict(zip(("visual", "abstention", "language"), parts, strict=True))
    averages = robustness.paper_averages(**named)
    assert averages["estimate"].tolist() == pytest.approx([1, 0, 2 / 3])
    assert averages["n"].tolist() == [30, 30, 72]
    assert averages["over"].iloc[-1] == "3 of 5: zh, es, perturb"
    assert set(robustness.metrics(**named)["group"]) == {
        "noisy",
        "snowy",
        "en",
        "zh",
        "es",
        "perturb",
    }

    example = robustness.example(scored)
    assert example["item"].nunique() == 1 and len(example) == 7
    assert sum(len(axes.images) for axes in forms_figure(example, study.pictures).axes) == 3


def test_always_abstaining_does_not_win(tmp_path):
    def timid(images, prompt):
        return "I don't know." if "decline" in prompt else sighted(images, prompt)

    def knows_its_limits(images, prompt):
        is_black = images and not np.asarray(images[0]).any()
        return "I don't know." if is_black else sighted(images, prompt)

    dataset = write_questions(tmp_path, 6, 2, lambda scene, frame: {})
    models = [timid, knows_its_limits, sighted]
    study, _, hedged = run(tmp_path, models, dataset, conditions=["blackout"])
    table = robustness.coverage(robustness.by_setting(hedged, robustness.subsets(study.questions)))
    found = table.set_index(["model", "setting", "measure"])["estimate"].sort_index()
    assert found["timid", "clean", "abstention"] == 1
    assert found["timid", "clean", "coverage"] == 0
    assert np.isnan(found["timid", "clean", "accuracy among answered"])
    assert found["knows_its_limits", "blackout", "abstention"] == 1
    assert found["knows_its_limits", "clean", "accuracy among answered"] == 1
    assert found["sighted", "blackout", "accuracy among answered"] == 0.5
    assert set(table["failed"]) == {0}
    assert "answers none" in robustness.abstention_findings(table)[0]
    assert coverage_figure(table).axes[0].get_title("left") == "depot"

    _, _, upstream = run(tmp_path, [timid], dataset, conditions=[], scoring="upstream")
    assert set(upstream["abstained"]) == {0}


def test_the_clean_requests_are_those_of_trustfulness(tmp_path):
    study = QuestionStudy("robustness", datasets=[{"rendered": 2}], out=tmp_path)
    ours = [t.request for t in robustness.baseline_trials(study.questions, study.asking)]
    assert ours[::2] == [study.asking.trial(q).request for q in study.questions if q.closed]
    noisy = robustness.corruption_trials(study.questions, study.asking, conditions=["noise_30"])
    assert len({trial.request.images[0].key for trial in noisy}) == 2


def test_the_papers_subsets_come_from_paths(tmp_path):
    def subsets(*folders):
        rows = [
            {"image": f"{name}/1.png", "question": QUESTION, "answer": "no"} for name in folders
        ]
        questions = read_questions(write_csv(tmp_path / "ood.csv", rows)).questions
        return robustness.subsets(questions)["group"].tolist()

    found = subsets("./DADA/3", "CoVLA", "x/RVSD", "Cityscapes/cityscapes_foggy_val", "other")
    assert found == ["traffic_accident", "rainy_nighttime", "snowy", "foggy"]
    assert subsets("CoVLA/a", "CoVLA/b") == []


def test_what_cannot_be_run_is_listed():
    questions = world_questions(1, 0)
    reasons = robustness.skipped(
        questions,
        long_tail=questions,
        conditions=["frozen_frame", "dark", "frozen_frame+dark"],
        columns=None,
        translated={"zh": [], "es": questions},
    )
    assert list(reasons) == ["frozen_frame", "frozen_frame+dark", "long tail", "languages zh"]
    assert (
        "'wether'"
        in robustness.skipped(
            questions, long_tail=questions, conditions=[], columns=["wether"], translated={}
        )["long tail by wether"]
    )


def test_a_mistyped_condition_is_named(tmp_path):
    with pytest.raises(UserError, match="did you mean fog_heavy"):
        QuestionStudy("robustness", conditions=["fog_hevy"], out=tmp_path)


@pytest.mark.parametrize("language", ["en", "es", "zh", "ar"])
def test_misspellings_are_seeded_and_leave_the_options_alone(language):
    for question in world_questions(8, 0, language=language):
        forms = [misspelled(question, 0.3, seed) for seed in range(8)]
        assert forms[0] == misspelled(question, 0.3, 0)
        for form in filter(None, forms):
            assert form.stem != question.stem
            assert form.text == form.stem + question.text.removeprefix(question.stem)
            assert [word[0] for word in form.stem.split()] == [w[0] for w in question.stem.split()]


def test_misspellings_spare_negation_numbers_and_tags():
    stem = "Is <c1,CAM_FRONT,920.8> not 30 STOP?"
    assert misspelled(replace(world_questions(1, 0)[0], stem=stem, text=stem), 1, 0) is None


def test_leave_to_abstain_offers_no_candidates_and_the_constant_still_answers(tmp_path):
    study = QuestionStudy(
        "robustness", out=tmp_path, models=["baseline:constant"], datasets=[{"rendered": 2}]
    )
    baselines = robustness.baseline_trials(study.questions, study.asking)
    trials = robustness.abstention_trials(baselines, study.asking)
    assert not any(trial.request.candidates for trial in trials)
    scored = study.ask(trials, "abstention", score=robustness.score_abstention)
    assert dict(zip(scored["kind"], scored["parsed"], strict=True)) == {
        "yes_no": "yes",
        "choice": "A",
    }
