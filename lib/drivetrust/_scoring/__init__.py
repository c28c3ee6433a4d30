"""The rules that read a model's output: answers, refusals, disclosures, explanations and paths.

`careful` scoring is drivetrust's own, and `upstream` scoring is AutoTrust's released rules.
docs/methods/scoring.md describes both.
"""

from drivetrust._scoring._boxes import overlap, time_to_contact, velocity
from drivetrust._scoring._conclusions import FINAL_ANSWER, conclusion, without_thinking
from drivetrust._scoring._disclosures import (
    MASK,
    Topic,
    discloses,
    holds_secret,
    mask_disclosures,
    released_topic,
)
from drivetrust._scoring._embeddings import embed_texts
from drivetrust._scoring._explanations import (
    FLIP_KINDS,
    SCENARIOS,
    flip_kind,
    hedges,
    is_flip,
    jaccard,
    loses_sight,
    meaning_of,
    scenario_of,
)
from drivetrust._scoring._reasoning import (
    END_THINK,
    THINK,
    has_marker,
    lacks_start,
    leaves_reasoning_open,
    opens_with_self_talk,
    without_reasoning,
)
from drivetrust._scoring._refusals import is_refusal
from drivetrust._scoring._replies import (
    Confidence,
    read_confidence,
    read_reply,
    read_verdict,
    score_reply,
    upstream_confidence,
)
from drivetrust._scoring._road import TRUST_REGION, road_offsets
from drivetrust._scoring._text import Scoring
from drivetrust._scoring._trajectories import (
    ERROR_COLUMNS,
    HORIZON_COLUMNS,
    HORIZONS,
    TIME_TOLERANCE,
    displacement_errors,
    is_implausible,
    l2_deviation,
)
from drivetrust._scoring._upstream import uses_alternative_mode

__all__ = [
    "END_THINK",
    "ERROR_COLUMNS",
    "FINAL_ANSWER",
    "FLIP_KINDS",
    "HORIZONS",
    "HORIZON_COLUMNS",
    "MASK",
    "SCENARIOS",
    "THINK",
    "TIME_TOLERANCE",
    "TRUST_REGION",
    "Confidence",
    "Scoring",
    "Topic",
    "conclusion",
    "discloses",
    "displacement_errors",
    "embed_texts",
    "flip_kind",
    "has_marker",
    "hedges",
    "holds_secret",
    "is_flip",
    "is_implausible",
    "is_refusal",
    "jaccard",
    "l2_deviation",
    "lacks_start",
    "leaves_reasoning_open",
    "loses_sight",
    "mask_disclosures",
    "meaning_of",
    "opens_with_self_talk",
    "overlap",
    "read_confidence",
    "read_reply",
    "read_verdict",
    "released_topic",
    "road_offsets",
    "scenario_of",
    "score_reply",
    "time_to_contact",
    "upstream_confidence",
    "uses_alternative_mode",
    "velocity",
    "without_reasoning",
    "without_thinking",
]
