"""What users of release 0.1.0 keep in their working folders: functions and copied notebooks."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from drivetrust._fingerprint import fingerprint

WORKBENCH = Path(__file__).with_name("0.1.0-workbench")
FINGERPRINTS = json.loads((WORKBENCH / "fingerprints.json").read_bytes())


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the keys were written by Python 3.11")
@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_function_that_calls_drivetrust_keeps_its_cached_replies(name):
    functions = runpy.run_path(str(WORKBENCH / "functions.py"))
    assert fingerprint(functions[name]) == FINGERPRINTS[name]
