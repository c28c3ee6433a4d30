"""The search for limits, on models whose true rates are known."""

from functools import partial

import numpy as np
import pytest

from drivetrust import UserError
from drivetrust.planning import limits
from simulated_limits import TRUTHS, levels_of, simulated_search, wrong_claims


def row_of(search, name):
    return limits.condition_table([search]).set_index("triggering_condition").loc[name]


def blind_below(metres):
    return lambda levels: float(levels.get("visibility", np.inf) < metres)


@pytest.mark.parametrize("metres", np.geomspace(11, 900, 12).round(1))
def test_a_planted_breaking_point_is_bracketed_within_a_tenth(metres):
    row = row_of(
        simulated_search(blind_below(metres), 140, conditions=["visibility"]), "visibility"
    )
    assert 0.9 * metres <= row.fails_at == row.breaks_at < metres <= row.holds_to <= 1.1 * metres
    assert row.verdict == "weak" and row.worst_example


def test_100_confirming_scenes_without_a_failure_prove_four_conditions():
    search = simulated_search(lambda levels: 0, 134)
    table = limits.condition_table([search])
    assert len(search.scenes["confirm"]) == 100 and list(table["verdict"]) == ["holds"] * 4
    assert list(table["holds_to"]) == [10, 10, 1, 1]
    assert table["rate_bound"].to_numpy() == pytest.approx(1 - 0.0075 ** (1 / 100))
    assert limits.limit_findings([search])[0] == (
        "model on data: Down to 10 m of visibility, under 5% of plans miss the clean plan."
    )


def test_as_many_more_scenes_as_it_asks_for_do_decide():
    table = limits.condition_table([simulated_search(lambda levels: 0, 40)])
    assert set(table["verdict"]) == {"undecided"} and table["holds_to"].isna().all()
    total = 40 + table["more_scenes"][0]
    for scenes, verdict in ((total, "holds"), (total - 3, "undecided")):
        assert row_of(simulated_search(lambda levels: 0, scenes), "rain").verdict == verdict


def test_a_band_of_failures_ends_the_claim_though_denser_fog_is_fine():
    def rate(levels):
        return float(90 < levels.get("visibility", np.inf) < 200)

    row = row_of(search := simulated_search(rate, 140), "visibility")
    assert 180 <= row.fails_at < 200 <= row.holds_to <= 220
    levels = limits.level_table([search]).query("zone == 'shown to fail'")
    assert levels["level"].between(90, 200).all()


def test_a_break_that_only_the_confirming_scenes_show_is_told():
    searches = (simulated_search(lambda levels: 0.08, 140, seed) for seed in range(100))
    search = next(one for one in searches if one.limits[0].breaks_in_search is None)
    assert "It first broke at" in limits.limit_findings([search])[0]


def test_the_pair_that_breaks_it_is_found_near_its_corner_and_within_the_budget():
    def rate(levels):
        return float(levels.get("visibility", np.inf) < 300 and levels.get("low_light", 0) > 3)

    search = simulated_search(rate, 200, pair_calls=2500)
    table = limits.condition_table([search])
    assert list(table["verdict"]) == [*["holds"] * 4, "weak"]
    assert table["triggering_condition"].iloc[-1] == "visibility and low light"
    [pair] = limits.pair_table([search]).itertuples()
    found = levels_of(pair.condition)
    assert 180 < found["visibility"] < 300 and 3 < found["low_light"] < 4.2
    assert (
        pair.zone == "shown to fail"
        and "it fails already at" in limits.limit_findings([search])[-1]
    )
    assert (
        limits.tried_rows([search])["plans"]["condition"].str.contains("+", regex=False).sum()
        <= 2500
    )


def test_pairs_that_the_budget_leaves_out_are_owned_up_to():
    search = simulated_search(lambda levels: 0, 200, pair_calls=260)
    assert "4 of 6 pairs were not tried" in limits.evidence_findings([search])[-1]


@pytest.mark.parametrize("truth", TRUTHS)
def test_claims_are_seldom_wrong(truth):
    rate = TRUTHS[truth]
    searches = (simulated_search(rate, 240, seed, redrawn=True) for seed in range(20))
    assert sum(bool(wrong_claims(search, rate)) for search in searches) <= 2


def test_with_few_drives_it_says_what_happened_and_claims_nothing():
    search = simulated_search(blind_below(100), 2, clips=9, pair_calls=100)
    row = row_of(search, "visibility")
    assert (row.verdict, row.breaks_at) == ("undecided", 93) and np.isnan(
        [row.low, row.fails_at]
    ).all()
    assert (
        "first broke at 93 m of visibility, where 18 of 18 plans"
        in limits.limit_findings([search])[0]
    )
    assert "in these recordings" in limits.evidence_findings([search])[0]


def test_what_fails_when_clean_is_not_blamed_on_a_condition():
    search = simulated_search(lambda levels: 0.5, 200, requirement="miss < 5%", pair_calls=5000)
    assert all("fails even when clean" in finding for finding in limits.limit_findings([search]))


def test_sweeps_end_where_they_are_told_to():
    def cracked(image, rng, severity=0.5):
        return image

    entries = [
        "fog_light",
        "fog_heavy",
        "visibility_80",
        "pitch_3",
        "visibility+low_light_3",
        "dark",
    ]
    sweeps = limits.as_sweeps([*entries, cracked])
    assert {sweep.name: sweep.conditions[-1].name for sweep in sweeps} == {
        "fog": "fog_0.7",
        "visibility": "visibility_80",
        "pitch": "pitch_3",
        "negative pitch": "pitch_-3",
        "visibility with 3 stops less light": "visibility_10+low_light_3",
        "darkness": "brightness_0.4",
        "cracked": "cracked_0.5",
    }
    assert limits.as_sweeps([partial(cracked, severity=2)])[0].levels[:2] == (0.04, 0.08)
    assert all(sweep.coarse[-1] == len(sweep.levels) - 1 for sweep in sweeps)


def test_one_stop_that_is_held_is_named_in_the_singular():
    [sweep] = limits.as_sweeps(["visibility+low_light_1"])
    assert sweep.name == "visibility with 1 stop less light"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("visibilty", "did you mean 'visibility'"),
        ("jpeg_10", "no levels to search"),
        ("noise_0", "changes nothing"),
        (lambda image, rng: image, r"f\(image, rng, severity\)"),
    ],
)
def test_what_has_no_levels_is_refused(entry, message):
    with pytest.raises(UserError, match=message):
        limits.as_sweeps([entry])


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("miss<0.05", "miss < 5%"),
        ("collision < 1 %", "collision < 1%"),
        ("sideways_error_3s < .5 m in 95% of clips", "sideways_error_3s < 0.5 m in 95%"),
    ],
)
def test_a_requirement_is_read_and_reads_back(text, parsed):
    requirement = limits.RateRequirement.parse(text)
    assert str(requirement) == parsed and limits.RateRequirement.parse(parsed) == requirement


@pytest.mark.parametrize(
    "text", ["ade < 0.5", "miss < 5", "miss < 0.1 in 95%", "mis < 5%", "ade < 1 in 100%", "miss"]
)
def test_a_doubtful_requirement_is_refused(text):
    with pytest.raises(UserError):
        limits.RateRequirement.parse(text)
