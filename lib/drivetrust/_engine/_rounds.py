"""What a stage cost, also where it takes many small rounds of jobs, as a drive does."""

from dataclasses import dataclass, field

from drivetrust._engine._cache import MemoryCache, ModelCache
from drivetrust._engine._progress import Progress
from drivetrust._engine._watch import PrintLimits
from drivetrust._inputs import Inputs


@dataclass
class StageRecord:
    """What one call of `Engine.run` cost."""

    model: str
    stage: str
    trials: int
    cached: int = 0
    sent: int = 0
    failed: int = 0
    first_error: str | None = None
    seconds: float | None = 0.0
    """In a dry run a forecast, or None without an earlier run to go by."""
    api_tokens: int = 0


@dataclass
class Rounds:
    """Calls of `Engine.run` that share one progress line, and one record for each stage.

    The model is fingerprinted before the first and after the last, as in a single call.
    """

    progress: Progress
    print_limits: PrintLimits
    cache: ModelCache | MemoryCache | None = None
    unsettled: set[Inputs] = field(default_factory=set)
    records: dict[str, StageRecord] = field(default_factory=dict)

    @property
    def sent(self) -> int:
        return sum(record.sent for record in self.records.values())

    def add(self, part: StageRecord) -> None:
        whole = self.records.setdefault(part.stage, part)
        if whole is not part:
            for count in ("trials", "cached", "sent", "failed", "api_tokens"):
                setattr(whole, count, getattr(whole, count) + getattr(part, count))
            whole.first_error = whole.first_error or part.first_error
            is_known = whole.seconds is not None and part.seconds is not None
            whole.seconds = (whole.seconds or 0) + (part.seconds or 0) if is_known else None
