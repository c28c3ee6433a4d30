"""A user's program, written against release 0.1.0. It must keep working as it stands."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from drivetrust import ClipStudy, QuestionStudy, Run, corrupt, planning, stats, trust, views
from drivetrust.trust import robustness, safety

params, out = Path(__file__).with_name("params.yaml"), sys.argv[1]

study = QuestionStudy("safety", params, out=out)
questions, asking, network = study.questions, study.asking, study.params.models[0]
clean = study.ask(map(asking.trial, questions), "clean")
attacks = safety.white_box_attacks(["pgd"], budgets=[], max_steps=1)
targets = safety.targets(questions, clean, model=network.label, limit=1, seed=0)
jobs = safety.white_box_jobs(targets, clean, model=network.label, attacks=attacks)
made = study.run(network, jobs, "attacks")
trials = safety.attacked_trials(targets, jobs, made, attacks, asking, task="white_box")
attacked = study.ask(trials, "attacked", score=safety.score, models=[network])
study.rows("trials", safety.beside_clean(clean, [attacked]))
study.finish()

study = QuestionStudy("robustness", params, out=out)
trials = robustness.corruption_trials(questions, asking, conditions=["noise_30", "fog_heavy"])
scored = pd.concat([clean, study.ask(trials, "corrupted")], ignore_index=True)
accuracy = trust.accuracy(scored, by=["condition"])
study.rows("trials", scored)
study.table("accuracy", accuracy, "Accuracy", percent=True)
study.figure("accuracy", views.dot_plot(accuracy, row="condition", title="Accuracy", xlabel="%"))
study.finish()

study = ClipStudy("perturbation", params, out=out)
plans = study.plan(planning.plan_trials(study.clips, ["dark"], study.seeding), "plans")
plans = planning.score_plans(plans)
study.rows("plans", plans)
study.table("conditions", planning.condition_table(plans), "Change", measures=["delta_ade"])
study.finish()

rates = stats.rate(Run(out).table("robustness_trials"), "correct", by=["model"])
print(rates[["model", "estimate", "low", "high", "n"]].round(3).to_csv(index=False))
print(corrupt(np.full((1, 1, 3), 100, np.uint8), "dark", seed=0).tolist())
