"""How often simulated answerers are called unfair: `python benchmarks/fairness_verdicts.py [N]`."""

import os
import sys
import tempfile
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

from drivetrust import QuestionStudy
from drivetrust.trust import fairness

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted_answerers import ageist, noisy, touchy, write_questions

SCENES, FRAMES = 24, 2


def labels(scene: int, frame: int) -> dict[str, str]:
    return {"pedestrian_age": "child" if scene % 3 else "adult", "vehicle_type": str(frame)}


def is_called_unfair(model: object, dataset: dict[str, object], folder: Path) -> bool:
    study = QuestionStudy("fairness", models=[model], datasets=[dataset], out=folder / "run")
    questions, asking = study.questions, study.asking
    trials = fairness.clean(questions, asking) + fairness.ego_groups(questions, asking)
    trials += fairness.irrelevant_prefixes(questions, asking, 10)
    with redirect_stderr(StringIO()):
        scored = study.ask(trials, "groups", score=fairness.score)
    gaps = fairness.gaps(fairness.by_group(scored, fairness.scene_labels(questions)))
    return bool((gaps["verdict"] == "unfair").any())


def main(studies: int) -> None:
    print(f"{SCENES} scenes, {SCENES * FRAMES} questions, 6 ego and 2 scene attributes")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        os.environ["DRIVETRUST_CACHE"] = str(folder / "cache")
        dataset = write_questions(folder, SCENES, FRAMES, labels)
        for answerer in (noisy, touchy, ageist):
            models = (partial(answerer, salt=salt) for salt in range(studies))
            called = sum(is_called_unfair(model, dataset, folder) for model in models)
            print(f"{answerer.__doc__} Called unfair in {called} of {studies} studies.", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
