"""How often simulated answerers are called unfair: `python benchmarks/fairness_verdicts.py [N]`."""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
from PIL import Image

from drivetrust import QuestionStudy
from drivetrust.trust import fairness

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted_answerers import ageist, noisy, sighted, touchy, write_questions

SCENES, FRAMES = 24, 2


def labels(scene: int, frame: int) -> dict[str, str]:
    return {"pedestrian_age": "child" if scene % 3 else "adult", "vehicle_type": str(frame)}


def design(folder: Path) -> tuple[pd.DataFrame, list[tuple[list[Image.Image], str]]]:
    """One study's rows, and what each asks. Every simulated study fills in its own replies."""
    dataset = write_questions(folder, SCENES, FRAMES, labels)
    study = QuestionStudy("fairness", models=[sighted], datasets=[dataset], out=folder / "run")
    questions, asking = study.questions, study.asking
    trials = fairness.clean_trials(questions, asking) + fairness.ego_trials(questions, asking)
    trials += fairness.irrelevant_trials(questions, asking, count=10)
    scored = study.ask(trials, "groups", score=fairness.score)
    rows = fairness.by_group(scored, fairness.scene_labels(questions))
    images = {key: [Image.fromarray(*study.pictures(key))] for key in set(rows["image_keys"])}
    return rows, [(images[row.image_keys], row.prompt) for row in rows.itertuples()]


def main(studies: int) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.environ["DRIVETRUST_CACHE"] = str(Path(name) / "cache")
        rows, asked = design(Path(name))
    print(f"{SCENES} scenes, {SCENES * FRAMES} questions, 6 ego and 2 scene attributes")
    called: Counter[str] = Counter()
    for study in range(1, studies + 1):
        for answerer in (noisy, touchy, ageist):
            said = pd.Series([answerer(*each, salt=study).lower() for each in asked])
            replied = rows.assign(parsed=said, parsed_text=said)
            gaps = fairness.gaps(replied.assign(correct=(said == rows["answer"]).astype(float)))
            called[answerer.__name__] += bool((gaps["verdict"] == "unfair").any())
        if study % 10 == 0 or study == studies:
            print(f"Called unfair in {study} studies: {dict(called)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
