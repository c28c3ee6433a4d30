"""Run folders made by the real studies, without executing a notebook."""

import numpy as np

from drivetrust import ClipStudy, QuestionStudy, planning, trust, views
from drivetrust.trust import robustness
from question_files import sighted

HOSTILE = "=1+1 <script>window.hacked=1</script> $x_{$ <img src=x onerror=hacked=1> مرحبا 你好"


def fogbound(images, prompt):
    """Right on a clear picture. In fog it says no, or something that no page may act on."""
    if images and min(images[0].getpixel((5, 5))) > 50:
        return "No" if "Is it red" in prompt else HOSTILE
    return sighted(images, prompt)


def question_run(out, questions, models, conditions=("fog_heavy",), figure=False, **options):
    datasets = [{"name": "depot", "questions": questions}]
    study = QuestionStudy("robustness", out=out, models=models, datasets=datasets, **options)
    trials = robustness.baseline_trials(study.questions, study.asking)
    trials += robustness.corruption_trials(study.questions, study.asking, conditions=conditions)
    scored = study.ask(trials, "every form")
    accuracy = trust.accuracy(scored, by=["condition"])
    study.say(*robustness.effect_findings(robustness.effects(scored)))
    study.table("accuracy", accuracy, "Accuracy by condition", percent=True)
    if figure:
        study.figure(
            "accuracy", views.dot_plot(accuracy, row="condition", title="Accuracy", xlabel="%")
        )
    study.skip("abstention", "it was not asked for.")
    study.rows("trials", scored)
    return study.finish()


def driver(observation, seeds, drift=0.0):
    """Drives straight on, and `drift` metres further in the dark."""
    is_dark = np.mean(observation.frames) < 70
    times = np.asarray(observation.future_times)
    path = np.column_stack([8 * times + is_dark * drift * times / times[-1], 0 * times])
    return ("Slow down for the tunnel" if is_dark else "Slow down for the bend"), path


def plan_run(out, planner, clips=6):
    study = ClipStudy("perturbation", out=out, planners=[planner], clips=[{"rendered": clips}])
    plans = study.plan(planning.plan_trials(study.clips, ["dark"], study.seeding), "plans")
    study.rows("plans", planning.score_plans(plans))
    return study.finish()
