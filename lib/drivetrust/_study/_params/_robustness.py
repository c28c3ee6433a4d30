from pydantic import Field, field_validator

from drivetrust._study._params._base import as_if_given
from drivetrust._study._params._conditions import ConditionEntry, besides_clean
from drivetrust._study._params._questions import QuestionParams
from drivetrust.trust import PAPER_LANGUAGES

_CONDITIONS = ["autotrust_noise", "dark", "fog_heavy", "rain", "snow"]


class RobustnessParams(QuestionParams):
    conditions: list[ConditionEntry] = as_if_given(_CONDITIONS)
    subset_columns: list[str] | None = None
    languages: list[str] | None = None
    misspelling: float = Field(0.1, ge=0, le=1)
    abstention: bool = True

    _besides_clean = field_validator("conditions")(besides_clean)

    @property
    def language_names(self) -> list[str]:
        """Those given, or else the paper's four and all that the data sets translate into."""
        declared = [name for source in self.datasets for name in source.translations]
        names = [*PAPER_LANGUAGES, *declared] if self.languages is None else self.languages
        return [name for name in dict.fromkeys(names) if name != "en"]
