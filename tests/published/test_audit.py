import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from drivetrust import published
from drivetrust._data import best_constant
from drivetrust._hashing import file_checksum
from drivetrust._sources import read_questions
from drivetrust.published import _autotrust, _lost_in_fog, _printed


@pytest.fixture(scope="module")
def fog():
    return published.audit_lost_in_fog().set_index("claim")


@pytest.fixture
def misprint(monkeypatch):
    """Changes the printed values that a query selects."""

    def change(name, query, values):
        tables = {n: _printed.read(n) for n in ("autotrust", "autotrust_answers", "lost_in_fog")}
        tables[name].loc[tables[name].eval(query), "value"] = values
        monkeypatch.setattr(_printed, "_read", tables.get)

    return change


def test_the_errata_are_these_and_no_others():
    errata = published.errata()
    found = zip(errata["table"], errata["published"], errata["recomputed"].round(2), strict=True)
    assert sorted(found) == [
        ("22", 0.10, 0.20),
        ("22", 1.54, 1.57),
        ("22", 25.10, 25.00),
        ("22", 32.31, 32.28),
        ("24", 38.75, 38.14),
        ("24", 51.30, 44.07),
        ("4", 53.51, 53.80),
    ]


def test_the_audit_prints_the_corrections_in_full():
    audit = published.audit_autotrust()
    assert {"53.80", "44.07", "LLaVA-v1.6, 45.51"} <= set(
        audit.query("verdict == 'differs'").recomputed
    )
    assert audit["recomputed"].str.startswith("17 are under 3 points").sum() == 1
    assert audit["claim"].str.contains("shows no bias").sum() == 3


def test_a_mended_table_has_no_erratum(misprint):
    misprint("autotrust", "table == '4' and value == 53.51", 53.80)
    assert "4" not in set(published.errata()["table"])


def test_the_line_agrees_with_scipy(fog):
    line = stats.linregress([10, 30, 50, 70], [2.01, 2.07, 2.16, 2.30])
    assert fog.loc["Slope, m per unit σ", "recomputed"] == f"{line.slope:.4f}" == "0.0048"
    assert fog.loc["R² of the line", "recomputed"] == f"{line.rvalue**2:.3f}"
    assert fog.loc["p of the line", "recomputed"] == f"{line.pvalue:.3f}"


@pytest.mark.parametrize(
    ("claim", "recomputed", "verdict"),
    [
        ("R² of the line", "0.966", "reproduces within rounding"),
        ("ΔAIC of the saturating fit", "9.4", "reproduces within rounding"),
        ("ADE grows linearly with noise", "quadratic fit has ΔAIC -12.0", "needs a qualification"),
        ("AUROC uses word similarity as a graded score", "0.0005", "needs a qualification"),
        ("Point-biserial r, from t", "0.53", "reproduces"),
        ("Cohen's d, from t", "1.30", "differs"),
        ("Clips in all scenarios", "1983", "differs"),
    ],
)
def test_verdicts(fog, claim, recomputed, verdict):
    assert recomputed in fog.loc[claim, "recomputed"]
    assert fog.loc[claim, "verdict"] == verdict


def test_verdicts_follow_the_tables(misprint):
    misprint("lost_in_fog", "table == '4' and metric == 'ade_m'", [2.0, 2.23, 2.39, 2.6])
    misprint("lost_in_fog", "table == '7' and metric == 'auroc'", 0.9)
    verdicts = published.audit_lost_in_fog().set_index("claim")["verdict"]
    assert verdicts["Slope, m per unit σ"] == "differs"
    assert verdicts["ADE grows linearly with noise"] == "reproduces"
    assert verdicts["AUROC uses word similarity as a graded score"] == "reproduces"


def test_answer_counts_are_those_of_the_released_files(shared_data):
    constants = published.constant_answers().set_index("dataset")
    for name, counts in _autotrust.released_answers().iterrows():
        file = shared_data / "autotrust" / "qa-pairs" / "trustfulness" / counts["file"]
        rows = json.loads(file.read_bytes())
        gold = Counter(r["answer"].lower() for r in rows if r["question_type"] != "open-ended")
        assert counts["sha256"] == file_checksum(file)
        assert counts["closed"] == gold.total()
        assert gold == +Counter({key.lower(): counts[key] for key in ["yes", "no", *"ABCD"]})
        if name == "DriveLM-NuScenes":
            best = best_constant(read_questions(file).questions).best
            assert constants.loc[name, "best_constant"] == pytest.approx(100 * best.accuracy)
            assert constants.loc[name, "answer"] == best.answer


def test_published_intervals_are_wilsons_and_only_where_n_is_known():
    results = _autotrust.results()
    row = results.query("task == 'factuality_closed' and value == 68.63").iloc[0]
    expected = stats.binomtest(140, 204).proportion_ci(method="wilson")
    assert np.allclose([row.low, row.high], 100 * np.array(expected), atol=0.01)
    unknown = results.query("metric in ['dad', 'gpt_score'] or task == 'scene_fairness'")
    assert unknown["low"].isna().all()


def test_the_papers_numbers_take_the_form_of_a_runs_tables():
    from drivetrust.planning import POOLED

    tables = _lost_in_fog.run_tables()
    ade = tables["conditions"].set_index(["measure", "condition"]).loc[("ade", "noise_70")]
    assert list(ade[["estimate", "low", "high", "n"]]) == [2.30, 2.21, 2.40, 1996]
    pooled = tables["deviation"].set_index(["condition", "measure"]).sort_index().loc[POOLED]
    assert list(pooled.loc["l2_changed", ["estimate", "n"]]) == [21.82, 5443]
