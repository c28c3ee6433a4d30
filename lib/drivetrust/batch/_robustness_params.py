from pydantic import Field, field_validator

from drivetrust.batch._clip_params import ConditionEntry
from drivetrust.batch._params import require_distinct
from drivetrust.batch._question_params import QuestionParams
from drivetrust.imaging._conditions import CLEAN, Condition
from drivetrust.trust._robustness_trials import PAPER_LANGUAGES

_CONDITIONS = ["autotrust_noise", "dark", "fog_heavy", "rain", "snow"]


class RobustnessParams(QuestionParams):
    conditions: list[ConditionEntry] = Field(_CONDITIONS, validate_default=True)
    subsets: list[str] | None = None
    languages: list[str] | None = None
    misspelling: float = Field(0.1, ge=0, le=1)
    abstention: bool = True

    @field_validator("conditions")
    @classmethod
    def _for_still_images(cls, conditions: list[Condition]) -> list[Condition]:
        """Clean is always run, and a condition named twice is run once."""
        distinct = [one for one in dict.fromkeys(conditions) if one.name != CLEAN]
        require_distinct(one.name for one in distinct)
        return distinct

    @property
    def language_names(self) -> list[str]:
        """Those given, or else the paper's four and all that the data sets translate into."""
        declared = [name for source in self.datasets for name in source.translations]
        names = [*PAPER_LANGUAGES, *declared] if self.languages is None else self.languages
        return [name for name in dict.fromkeys(names) if name != "en"]
