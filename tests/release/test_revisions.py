"""Cache keys trust the numbers in `_revisions.py`, so an edit of their code needs a decision."""

from pathlib import Path

import pytest

from drivetrust import _revisions
from drivetrust._hashing import digest

SOURCES = {
    "ALPAMAYO": "models/alpamayo/_child.py models/alpamayo/_inputs.py",
    "ATTACKS": "trust/_attack_jobs.py trust/_attack_methods.py",
    "AUTOTRUST_MODELS": "models/autotrust/child/*.py",
    "CORRUPTIONS": "imaging/_formulas.py",
    "REFERENCE_PLANNER": "models/reference/_*.py",
    "RENDERER": "world/_lettering.py world/_mesh.py world/_render.py world/_roadside.py "
    "world/_scene.py world/_scenery.py world/_vehicles.py",
}
REVIEWED = {
    "ALPAMAYO": "45d8d655d210",
    "ATTACKS": "526d76c23faf",
    "AUTOTRUST_MODELS": "42828311b5c6",
    "CORRUPTIONS": "034c7b2412d3",
    "REFERENCE_PLANNER": "74759b00cc36",
    "RENDERER": "f2b87ca91702",
}


@pytest.mark.parametrize("part", SOURCES)
def test_each_edit_has_been_weighed_against_its_revision(part):
    package = Path(_revisions.__file__).parent
    files = [file for pattern in SOURCES[part].split() for file in sorted(package.glob(pattern))]
    checksum = digest([file.read_text("utf-8") for file in files])[:12]
    assert files and checksum == REVIEWED[part], (
        f"If the edit changes results, raise _revisions.{part}. Either way, put {checksum} here."
    )
