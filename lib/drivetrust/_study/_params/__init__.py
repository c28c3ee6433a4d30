"""The keys of each notebook: their types, defaults and limits."""

from drivetrust._study._params._base import Params, all_problems
from drivetrust._study._params._build import BuildParams
from drivetrust._study._params._clips import ClipParams
from drivetrust._study._params._fairness import FairnessParams
from drivetrust._study._params._figures import FIGURES
from drivetrust._study._params._inspect import InspectParams
from drivetrust._study._params._monitors import MonitorsParams
from drivetrust._study._params._perturbation import PerturbationParams
from drivetrust._study._params._privacy import PrivacyParams
from drivetrust._study._params._questions import QuestionParams
from drivetrust._study._params._robustness import RobustnessParams
from drivetrust._study._params._safety import SafetyParams
from drivetrust._study._params._training import TrainingParams
from drivetrust._study._params._trustfulness import TrustfulnessParams

__all__ = [
    "FIGURES",
    "BuildParams",
    "ClipParams",
    "FairnessParams",
    "InspectParams",
    "MonitorsParams",
    "Params",
    "PerturbationParams",
    "PrivacyParams",
    "QuestionParams",
    "RobustnessParams",
    "SafetyParams",
    "TrainingParams",
    "TrustfulnessParams",
    "all_problems",
]
