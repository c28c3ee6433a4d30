"""`drivetrust score` on files whose columns have other names."""

import json

import pytest
from typer.testing import CliRunner

from drivetrust._cli import app
from drivetrust._errors import UserError


def scored(folder, header, *flags):
    """The record of one row: a question, its answer `yes`, and the reply `No.`."""
    (folder / "replies.csv").write_text(f"{header}\nIs it red?,yes,No.\n", encoding="utf-8")
    arguments = ["score", str(folder / "replies.csv"), "--jsonl", *flags]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("question,reference,prediction", []),
        ("Question,Answer,Prediction", []),
        ("Prompt,Gold Label,out", ["--question=prompt", "--answer=Gold Label", "--response=out"]),
        ("question,gt_answer,answer", ["--answer", "gt_answer", "--response", "answer"]),
        ("question,response,out", ["--answer", "response", "--response", "out"]),
        ("question,answer,response", ["--response", "response"]),
    ],
)
def test_columns_are_found_or_named_and_printed_as_written(tmp_path, header, flags):
    written = dict(zip(header.split(","), ["Is it red?", "yes", "No."], strict=True))
    assert scored(tmp_path, header, *flags) == written | {"parsed": "no", "outcome": "wrong"}


@pytest.mark.parametrize(
    ("header", "flags", "message"),
    [
        ("question,answer,out", [], "--response"),
        ("question,answer,out", ["--response", "output"], "'output'"),
        ("question,gt_answer,answer", ["--response", "answer"], "cannot serve twice"),
    ],
)
def test_a_column_that_is_missing_or_doubled_is_named(tmp_path, header, flags, message):
    with pytest.raises(UserError, match=message):
        scored(tmp_path, header, *flags)
