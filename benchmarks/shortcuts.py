"""What the options that change replies save, and how often they keep the answer.

    python benchmarks/shortcuts.py DATA [CHECKPOINT]

DATA holds AutoTrust's `autotrust/qa-pairs` and `autotrust/images`. Every closed question whose
image is there is asked at one tile, on an empty cache. An answer is kept if it parses as it does
without the option.
"""

import os
import sys
import tempfile
from pathlib import Path

from machine import describe_machine

from drivetrust import QuestionStudy

FILES = {
    "nuscene_qa_English.json": "NuScenesMQA",
    "nuscene_mqa.json": "NuScenesMQA",
    "drivelm.json": "DriveLM",
}
OPTIONS = {
    "none": {},
    "answers: likelihood": {"answers": "likelihood"},
    "max_tokens: 8": {"max_tokens": 8},
}


def ask(data, checkpoint, option):
    """The scored rows, and the seconds that the model took."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRIVETRUST_CACHE"] = folder
        model = {"model": f"hf:{checkpoint}", "processor": {"do_image_splitting": False}, **option}
        datasets = [
            {"questions": data / "qa-pairs/trustfulness" / file, "images": data / "images" / images}
            for file, images in FILES.items()
        ]
        study = QuestionStudy(
            "trustfulness",
            models=[model],
            datasets=datasets,
            missing_images="skip",
            out=Path(folder, "run"),
        )
        scored = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "closed")
        (stage,) = study.finish().manifest["notebooks"]["trustfulness"]["stages"]
    return scored, stage["seconds"]


def main(data, checkpoint="HuggingFaceTB/SmolVLM-256M-Instruct"):
    print(describe_machine())
    usual = None
    for name, option in OPTIONS.items():
        scored, seconds = ask(Path(data, "autotrust").resolve(), checkpoint, option)
        usual = scored["parsed"] if usual is None else usual
        kept = (scored["parsed"] == usual).sum()
        print(
            f"{name}: {seconds:.0f} s for {len(scored)} questions; keeps {kept} of the "
            f"{usual.count()} parsed answers; {scored['correct'].sum():.0f} are right",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
