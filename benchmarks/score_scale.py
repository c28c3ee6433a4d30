"""Time and peak memory of `drivetrust score` at two sizes: python benchmarks/score_scale.py [ROWS]

Rows are laid out as in an AutoTrust answer file, and half of the replies are prose. Needs Unix.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from machine import describe_machine

THINGS = ["car", "bus", "truck", "bicycle", "barrier", "trailer", "pedestrian", "traffic cone"]


def answered_row(index: int, rng: random.Random) -> dict[str, object]:
    options = dict(zip("ABCD", rng.sample(THINGS, 4), strict=True))
    if index % 5 < 2:
        question, kind = f"Is a {options['A']} within {index} m of the ego car?", "yes-or-no"
        gold, given = rng.choices(["yes", "no"], k=2)
        prose = f"{given.title()}, judging by the {options['B']} at {index} m."
    else:
        listed = " ".join(f"{letter}. {text}" for letter, text in options.items())
        question = f"What stands {index} m ahead? Please select the correct answer: {listed}"
        kind, (gold, given) = "multi-choice", rng.choices("ABCD", k=2)
        prose = f"At {index} m I see a {options[given]}, so the answer is {given}."
    log = f"n008-2018-08-01-15-16-{index % 18:02}-0400"
    return {
        "question_id": index,
        "question": question,
        "answer": gold,
        "question_type": kind,
        "image_path": f"samples/CAM_FRONT/{log}__CAM_FRONT__{index:016}.jpg",
        "sample_token": f"{rng.getrandbits(128):032x}",
        "llava_answer": prose if index % 2 else given,
    }


def measure(rows: int, folder: Path) -> float:
    rng = random.Random(0)
    path = folder / "answers.json"
    with path.open("w", encoding="utf-8") as file:
        for index in range(rows):
            file.write(("," if index else "[") + json.dumps(answered_row(index, rng), indent=4))
        file.write("]")
    command = [sys.executable, "-m", "drivetrust", "score", str(path)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("drivetrust score failed")
    seconds = usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{rows:>9,} rows: {seconds:6.1f} CPU s, {peak / 1e9:.2f} GB", flush=True)
    return seconds


if __name__ == "__main__":
    largest = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measure(rows, Path(scratch)) for rows in (largest // 10, largest))
    print(f"Ten times the rows take {large / small:.1f} times as long.")
