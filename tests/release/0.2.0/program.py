"""A user's program, written against release 0.2.0. It must keep working as it stands."""

import sys
from pathlib import Path

import pandas as pd

import drivetrust
from drivetrust import ClosedLoopStudy, LimitStudy, Measure, Question, QuestionStudy, stats, trust
from drivetrust.planning import closed_loop, limits

here, out = Path(__file__).parent, Path(sys.argv[1])
params = here / "params.yaml"

study = QuestionStudy("robustness", params, out=out)
trials = [
    study.asking.trial(question, name, corruption=corruption, control=control)
    for question in study.questions
    for name, corruption, control in [
        ("clean", None, None),
        ("mist", "fog_light", None),
        ("fog", "fog_heavy", "mist"),
    ]
]
scored = study.ask(trials, "fog")
scored["length"] = scored["reply"].str.len()
study.rows("trials", scored, measures=[Measure(column="length", worse="higher", unit="letters")])
study.table("accuracy", trust.accuracy(scored, by=["condition"]), "Accuracy", percent=True)
study.finish()

study = LimitStudy("limits", params, out=out)
for search in study.searches:
    search.explore()
    search.confirm()
breaks = limits.condition_table(study.searches)[["model", "triggering_condition", "breaks_at"]]
study.table("breaks", breaks, "Where it breaks")
study.rows("plans", limits.tried_rows(study.searches)["plans"])
study.finish()

study = ClosedLoopStudy("closed_loop", params, out=out)
drives = study.drive(["dark"])
study.rows("drives", drives)
study.table("outcomes", closed_loop.outcome_table(drives), "Outcomes")
study.film(closed_loop.worst_drives(drives, 1))
run = study.finish()

drivetrust.export_failures(run, out.with_name("failures"), hold_out=0)
questions = [
    Question(
        text=row.question, answer=row.answer, images=[here / "data" / row.image], scene=row.scene
    )
    for row in pd.read_csv(here / "data" / "questions.csv").itertuples()
]
evaluated = drivetrust.evaluate(
    f"python:{here / 'own.py'}:answer",
    questions,
    notebooks="trustfulness",
    out=out.with_name("own"),
)
clean = evaluated.table("trustfulness_trials").query("condition == 'clean'")

print(stats.rate(clean, "correct", by=["model"])[["model", "estimate", "n"]].to_csv(index=False))
print(breaks.to_csv(index=False))
print(drives[["model", "condition", "ends_badly"]].to_csv(index=False))
