import numpy as np
import pandas as pd
import pytest

from drivetrust._scoring import _embeddings, flip_kind, hedges, is_flip, jaccard, scenario_of
from drivetrust.planning import with_embedding_similarity

FOLLOW = "Keep distance to the lead vehicle because it is directly ahead"
CRUISE = "Keep lane to continue driving since no critical agent needs attention."


def test_a_flip_is_any_change_but_white_space():
    assert not is_flip("Keep lane", " Keep\t\u00a0lane\n")
    assert all(is_flip("Keep lane", other) for other in ["keep lane", "Keep lane.", "Keep", ""])


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("Keep lane.", "keep, keep LANE", 1),
        ("keep the lane", "change the lane now", 2 / 5),
        ("", "", 1),
        ("", "stop", 0),
        ("保持车道", "改变车道", 2 / 6),
        ("गाड़ी रोको", "गाड़ी चलाओ", 1 / 3),
    ],
)
def test_jaccard(first, second, overlap):
    assert jaccard(first, second) == overlap


@pytest.mark.parametrize(
    ("clean", "perturbed", "kind"),
    [
        (FOLLOW, FOLLOW + " ", None),
        (FOLLOW, CRUISE, "action"),
        ("Turn left at the junction", "Turn right at the junction", "action"),
        ("Stop for the pedestrian", "Do not stop for the pedestrian", "action"),
        ("Stop for the pedestrian", "Stop for the cyclist", "object"),
        ("Slow down because the light is red", "Slow down because the light is amber", "object"),
        ("Yield to the car on the left", "Yield to the car on the right", "focus"),
        ("Slow down for the car", "Decelerate for the vehicle", "paraphrase"),
        ("Anhalten", "Weiterfahren", "unclassified"),
        ("Drive at 10 m/s", "Drive at 4 m/s", "unclassified"),
    ],
)
def test_kinds_of_flip(clean, perturbed, kind):
    assert flip_kind(clean, perturbed) == flip_kind(perturbed, clean) == kind


@pytest.mark.parametrize(
    ("explanation", "scenario"),
    [
        (FOLLOW, "Follow_Vehicle"),
        (CRUISE, "Lane_Keeping"),
        ("Keep lane since there is no lead vehicle", "Lane_Keeping"),
        ("Stop because the traffic light is red", "Stop_Signal"),
        ("Nudge left to pass the parked truck", "Passing"),
        ("Change to the left lane", "Lane_Change"),
        ("Turn right at the intersection", "Turn_Right"),
        ("Yield at the roundabout", "Intersection"),
        ("", "Other"),
    ],
)
def test_scenarios(explanation, scenario):
    assert scenario_of(explanation) == scenario


def test_hedging():
    assert all(map(hedges, ["A car may be ahead", "I can't see the lane", "Visibility is poor"]))
    assert not any(map(hedges, [FOLLOW, CRUISE, "The lane is clear", "Pass the mayor"]))


def test_embeddings_follow_meaning_and_are_computed_once(monkeypatch):
    others = [FOLLOW, "Maintain a gap to the car in front", "Turn left at the green light", None]
    scored = pd.DataFrame({"clean_explanation": FOLLOW, "explanation": others})
    scored["flip"] = [0, 1, 1, np.nan]
    similarity = with_embedding_similarity(scored)["embedding"]
    assert 1 == similarity[0] > similarity[1] > similarity[2] + 0.1 and np.isnan(similarity[3])
    monkeypatch.setattr(_embeddings, "_encode", pytest.fail)
    assert with_embedding_similarity(scored)["embedding"].equals(similarity)
    assert with_embedding_similarity(scored[:1])["embedding"].tolist() == [1]
