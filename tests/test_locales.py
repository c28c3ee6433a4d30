"""Questions and paths in other scripts, where neither the locale nor the console is UTF-8."""

import json
import os
import subprocess
import sys

import pytest
from PIL import Image

QUESTION = "¿Hay un peatón 行人?"
SETTINGS = {
    "ascii": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    "cp1252": {"PYTHONIOENCODING": "cp1252"},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_command_reads_opens_and_prints_any_script(tmp_path, name):
    folder = tmp_path / "étude 路"
    folder.mkdir()
    Image.new("RGB", (8, 8)).save(folder / "café.png")
    file = folder / "问题.csv"
    file.write_text(f"image,question,answer\ncafé.png,{QUESTION},yes\n", "utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "drivetrust", "check", file, "--images", folder, "--jsonl"],
        env=os.environ | SETTINGS[name],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["question"] == QUESTION
    assert str(file) in done.stderr
