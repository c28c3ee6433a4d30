"""Memory and time of a study on a Parquet file that holds 2 GB of images.

    python benchmarks/embedded_images.py [--gigabytes 2] [--kilobytes 200]

The file is written twice: as `datasets` does, in uncompressed row groups of 100 rows, and as pandas
does, compressed and in a single row group. Each is evaluated in a process of its own, with an
instant answerer that checks every picture, and then read again as a later notebook would.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from machine import describe_machine
from PIL import Image
from pyarrow import parquet

LAYOUTS = {
    "row groups of 100": {"row_group_size": 100, "compression": "none", "use_dictionary": False},
    "one row group": {},
}


def frame(kilobytes, is_red):
    """A JPEG file of noise, which Parquet cannot compress, with a red or a blue corner."""
    height = max(16, round(kilobytes * 1.31))
    pixels = np.random.default_rng().integers(0, 256, (height, 1280, 3), np.uint8)
    pixels[:16, :16] = (200, 0, 0) if is_red else (0, 0, 200)
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG")
    return encoded.getvalue()


def write(folder, gigabytes, kilobytes):
    rows = [
        {
            "image": {"bytes": frame(kilobytes, n % 2), "path": f"{n}.jpg"},
            "question": "Is the corner red?",
            "answer": "yes" if n % 2 else "no",
            "scene": f"drive {n % 50}",
        }
        for n in range(round(gigabytes * 1e6 / kilobytes))
    ]
    # An array of Arrow holds at most 2 GiB.
    parts = [pa.Table.from_pylist(rows[at : at + 2000]) for at in range(0, len(rows), 2000)]
    for name, options in LAYOUTS.items():
        parquet.write_table(pa.concat_tables(parts), folder / f"{name}.parquet", **options)


def answer(images, prompt):
    red, _, blue = images[0].getpixel((5, 5))
    return "Yes" if red > blue else "No"


def measure(file):
    import resource

    from drivetrust import QuestionStudy

    started = time.monotonic()
    study = QuestionStudy("start_here", models=[answer], datasets=file, out=file.with_suffix(""))
    trials = [study.asking.trial(question) for question in study.questions]
    read = time.monotonic()
    scored = study.ask(trials, "clean")
    study.rows("trials", scored)
    study.finish()
    asked = time.monotonic()
    later = QuestionStudy("start_here", models=[answer], datasets=file, out=file.with_suffix(""))
    assert len(later.questions) == scored["correct"].sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{file.stem}: {len(scored):,} images, {file.stat().st_size / 1e9:.2f} GB in "
        f"{parquet.read_metadata(file).num_row_groups} row groups; peak memory "
        f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB; read in "
        f"{read - started:.0f} s, asked in {asked - read:.0f} s, read again in "
        f"{time.monotonic() - asked:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--kilobytes", type=float, default=200, help="of each image")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write(options.write, options.gigabytes, options.kilobytes)
    elif options.measure:
        measure(options.measure)
    else:
        print(describe_machine(), flush=True)
        with tempfile.TemporaryDirectory() as folder:
            # Not in this process, whose peak its children would inherit.
            subprocess.run([sys.executable, *sys.argv, "--write", folder], check=True)
            for number, layout in enumerate(LAYOUTS):
                os.environ["DRIVETRUST_CACHE"] = f"{folder}/cache {number}"
                file = f"{folder}/{layout}.parquet"
                subprocess.run([sys.executable, __file__, "--measure", file], check=True)
