import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import numpy, drivetrust
from drivetrust._imaging import PAPER_CONDITIONS
for name in PAPER_CONDITIONS:
    drivetrust.corrupt(numpy.zeros((32, 32, 3), "uint8"), name)
print(open("/proc/self/maps").read())
"""


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of libraries")
def test_corruptions_load_no_libgl():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM])
    assert b"cv2" in loaded
    assert b"libGL.so" not in loaded
