import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from drivetrust import ClipStudy, UserError
from drivetrust._cli import app
from drivetrust.planning import analyze, checks, data_findings, read_plans, score_plans
from drivetrust.views import scorecard_text
from simulated_plans import simulated_plans

CONDITION_KEYS = {"n", "ade", "delta_ade", "flip_rate", "mean_l2", "tail_rate", "precision"}
CONDITION_KEYS |= {
    "recall",
    "fpr",
    "auroc_binary",
    "auroc_graded",
    "sideways_error_3s",
    "miss_rate",
}
POOLED_KEYS = {"l2_changed", "l2_unchanged", "point_biserial", "cohens_d"}
FORMS = {"linear", "log", "power", "saturating", "quadratic"}


def records(clips=2):
    return [
        {"clip": row.item, "condition": row.condition, "explanation": row.explanation}
        | {"trajectory": row.trajectory.tolist(), "truth": row.truth.tolist(), "scene": row.scene}
        for row in simulated_plans(clips).itertuples()
    ]


def write(path, rows, encoding="utf-8"):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding=encoding)
    return path


def run(path, *options):
    result = CliRunner().invoke(app, ["analyze", str(path), *options], catch_exceptions=False)
    assert result.exit_code == 0
    return result


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_is_the_studys_own_result_in_any_order_and_format(tmp_path):
    rows = records(18)
    printed = run(write(tmp_path / "plans.jsonl", rows), "--json").stdout
    random.Random(0).shuffle(rows)
    assert run(write(tmp_path / "plans.parquet", rows), "--json").stdout == printed
    result = strict(printed)
    assert all(part.keys() >= CONDITION_KEYS for part in result["conditions"].values())
    assert all(isinstance(result["pooled"][key], float) for key in POOLED_KEYS)
    assert result["dose_response"]["aic"].keys() == FORMS
    errors = pd.DataFrame(rows).assign(ade=[row["trajectory"][0][1] for row in rows])
    means = errors.groupby("condition")["ade"].mean()
    dark = result["conditions"]["dark"]
    assert (dark["n"], dark["delta_ade"]) == (18, pytest.approx(means["dark"] - means["clean"]))
    assert dark["intervals"]["ade"]["scenes"] == 6
    slope, _ = np.polyfit([10, 30, 50, 70], means.filter(like="noise"), 1)
    assert result["dose_response"]["slope"] == pytest.approx(slope)


def test_text_is_readable_and_names_what_is_missing(tmp_path):
    rows = [row | {"scene": None, "truth": None} for row in records(6)[:-1]]
    result = run(write(tmp_path / "plans.jsonl", rows))
    assert "noise_70" in result.stdout and "0.884 m RMS at 32 waypoints" in result.stdout
    assert "no true path" in result.stdout and "nan" not in result.stdout
    for warning in ["No scenes", "35 of 35 rows have no `truth`", "1 of 6 clips lack a condition"]:
        assert warning in result.stderr


@pytest.mark.parametrize("conditions", [["clean"], ["clean", "noise_10", "noise_30"]])
def test_undefined_statistics_are_null_with_a_reason(tmp_path, conditions):
    same = {"explanation": "Go", "trajectory": [[1, 0]], "truth": [[1, 1]]}
    rows = [{"clip": clip, "condition": name} | same for clip in range(6) for name in conditions]
    path = write(tmp_path / "plans.jsonl", rows)
    result = strict(run(path, "--json").stdout)
    last, dose = result["conditions"][conditions[-1]], result["dose_response"]
    for section, keys in [
        (last, ["precision", "recall", "auroc_binary", "auroc_graded"]),
        (result["pooled"], ["l2_changed", "point_biserial", "cohens_d"]),
        (dose, ["r2"]),
    ]:
        assert all(section[key] is None and section["notes"][key] for key in keys)
    assert all(dose["aic"][form] is None and dose["notes"][f"aic.{form}"] for form in FORMS)
    assert last["ade"] == 1 and "clean" in run(path).stdout


@pytest.mark.parametrize("name", ["plans.jsonl", "plans.parquet"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clip": "lonely"}, "clip 'lonely' has no 'clean' row"),
        ({"condition": "clean"}, "12: clip 'clip001' under 'clean' is repeated"),
        ({"trajectory": [[0.0, 0.0]] * 31}, "'clip001' under 'dark' has 31 waypoints"),
        ({"truth": [[0.0, 0.0]] * 33}, "'clip001' under 'dark' has 33 waypoints in its truth"),
        ({"trajectory": [[0.0, np.nan]] * 32}, "'clip001' under 'dark' has NaN"),
        ({"truth": [[0.0, None]] * 32}, "'clip001' under 'dark' has NaN"),
        ({"trajectory": None}, "'clip001' under 'dark' has no usable trajectory"),
        ({"trajectory": []}, "'clip001' under 'dark' has no usable trajectory"),
        ({"truth": [[0.0, 0.0]] * 32}, "'clip001' under 'dark' has another truth"),
        ({"scene": "elsewhere"}, "'clip001' under 'dark' has another scene"),
        ({"clip": None}, "12 has no clip"),
        ({"condition": " "}, "'clip001' has no condition"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, name, change, message):
    rows = records()
    rows[-1] |= change
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_plans(write(tmp_path / name, rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"clip,condition\n", "line 1 is not a JSON object"),
        (b"[" * 100_000, "line 1 is not a JSON object"),
        (b"PAR1 cut short", "cannot be read"),
        (b'{"clip": "caf\xe9"}', "UTF-8"),
        (None, "does not exist"),
    ],
    ids=["empty", "csv", "nested", "cut", "latin-1", "absent"],
)
def test_a_file_of_another_kind_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "plans").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_plans(tmp_path / "plans")


def test_what_is_far_beyond_real_use_is_refused(tmp_path):
    row = {"clip": "a", "condition": "clean", "trajectory": [[0.0, 0.0]]}
    for name, rows, message in [
        ("plans.jsonl", [row | {"explanation": "a" * 10**7}], "line 1 has 10,000,000 characters"),
        ("plans.parquet", [row | {"truth": [[0.0, 0.0]] * 20_000}], "200 kB a row"),
        ("plans.jsonl", [row | {"condition": number} for number in range(501)], "501 conditions"),
    ]:
        with pytest.raises(UserError, match=message):
            read_plans(write(tmp_path / name, rows))


def test_an_accent_stored_apart_is_no_flip(tmp_path):
    row = {"clip": "a", "trajectory": [[0, 0]]}
    texts = {"clean": "caf\u00e9", "dark": "cafe\u0301"}
    rows = [row | {"condition": name, "explanation": text} for name, text in texts.items()]
    assert not score_plans(read_plans(write(tmp_path / "plans.jsonl", rows)))["flip"].any()


@pytest.mark.parametrize(
    ("encoding", "respell"),
    [
        ("utf-8-sig", dict),
        ("utf-16", dict),
        ("utf-8", lambda row: {f" {key.title()}": value for key, value in row.items()}),
        ("utf-8", lambda row: row | {"trajectory": json.dumps(row["trajectory"])}),
        ("utf-8", lambda row: row | {"truth": [[*point, 9] for point in row["truth"]]}),
        ("utf-8", lambda row: row | ({} if row["condition"] == "dark" else {"truth": None})),
    ],
)
def test_other_spellings_read_the_same(tmp_path, encoding, respell):
    expected = read_plans(write(tmp_path / "plans.jsonl", records()))
    found = read_plans(write(tmp_path / "plans.jsonl", map(respell, records()), encoding))
    pd.testing.assert_frame_equal(found, expected)


ODD_VALUES = [
    *(
        None,
        True,
        0,
        -1,
        1e308,
        10**400,
        np.nan,
        np.inf,
        "",
        " ",
        "clean",
        "\ud83d",
        "\0",
        "[" * 9999,
    ),
    *("noise_0", "noise_1e9", "(pooled)", "9" * 5000, [], [[]], [1, 2], [[1, 2]], [[1], [2, 3]]),
    *([["a", "b"]] * 32, [[1e300, 0]] * 32, [[10**400, 0]] * 32, [[9e8, -9e8]] * 32, {"x": 1}),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["plans.jsonl", "plans.parquet"])
def test_fuzzing_gives_a_result_or_one_sentence(tmp_path, name):
    rng, path, original = random.Random(0), tmp_path / name, records()
    intact, read = write(path, original).read_bytes(), []
    for _ in range(300):
        if path.suffix == ".jsonl" and rng.random() < 0.7:
            rows = [dict(row) for row in original]
            rng.choice(rows)[rng.choice([*rows[0], "rate"])] = rng.choice(ODD_VALUES)
            write(path, rows)
        else:
            start, size = rng.randrange(len(intact)), rng.choice([1, 1, 4, 50])
            path.write_bytes(intact[:start] + rng.randbytes(size) + intact[start + size :])
        try:
            read.append(read_plans(path))
        except UserError as error:
            assert name in str(error) and "\n" not in str(error)
    assert 20 < len(read) < 285
    for plans in read[:8]:
        assert np.isfinite(score_plans(plans)["l2"]).all()
    json.dumps(analyze(read[-1]), allow_nan=False)


def driven():
    """Straight on, standing, stopping, creeping back to the start, reversing and turning hard."""
    steps = np.arange(1, 7)
    paths = [np.outer(ahead, [1, 0]) for ahead in (5 * steps, 0 * steps, [4, 7, 9, 10, 10, 10])]
    paths += [np.outer(ahead, [1, 0]) for ahead in ([0.3, 0.5, 0.5, 0.3, 0, 0], -steps)]
    turn = 6 * np.column_stack([np.sin(steps / 2), 1 - np.cos(steps / 2)])
    return paths + [turn, turn * [1, -1]] * 4


def padded(path):
    return np.vstack([path[:3], np.zeros((3, 2))]) if path[-1, 0] == 30 else path


@pytest.mark.parametrize(
    ("column", "spoil", "caveat"),
    [
        ("trajectory", np.asarray, None),
        ("trajectory", np.fliplr, "the axes of `trajectory` seem swapped"),
        ("truth", np.fliplr, "the axes of `truth` seem swapped"),
        ("trajectory", padded, "2 of 26 plans jump back to (0, 0) and end there (the first is of"),
        ("truth", padded, "1 of 13 true paths jump back"),
    ],
)
def test_paths_in_another_convention_get_a_caveat(tmp_path, column, spoil, caveat):
    rows = [
        {"clip": clip, "scene": clip, "condition": name, "explanation": "Go", "rate": 2}
        | {"trajectory": path.tolist(), "truth": path.tolist(), column: spoil(path).tolist()}
        for clip, path in enumerate(driven())
        for name in ("clean", "dark")
    ]
    path = write(tmp_path / "plans.jsonl", rows)
    study = ClipStudy("perturbation", recorded=path, out=tmp_path / "run")
    scored = score_plans(study.read_recorded())
    findings = " ".join(data_findings(study.data_summary(), scored, l2_threshold=5))
    study.table("checks", checks(scored), "Verdicts")
    scorecard = scorecard_text(study.finish())
    assert "reference planner" not in scorecard
    for said in (run(path).stderr, findings, scorecard):
        assert said.count("swapped") + said.count("padding") == bool(caveat)
        assert not caveat or caveat in said
