"""Which machines run a model, and what its `auto` keys mean on them."""

from collections.abc import Callable

from drivetrust._engine._pool import Pool, is_cluster
from drivetrust._engine._progress import tell
from drivetrust._engine._workers import Worker, has_no_weights, left_to_machine
from drivetrust._errors import UserError, describe_error
from drivetrust._models import LiveSpec, ModelSpec, VlmPlannerSpec

# A machine that chooses one of these can also run those before it.
_PLAINEST_FIRST = {"dtype": ("float32", "float16", "bfloat16"), "device": ("cpu", "cuda")}


class Placement:
    """`make_room` is called before workers are started only to be asked about their machines."""

    def __init__(
        self, workers: int | None, address: str | None, make_room: Callable[[], None]
    ) -> None:
        self.workers, self.address, self._make_room = workers, address, make_room
        self._chosen: dict[tuple[str, ...], dict[str, str]] = {}

    def is_here(self, model: ModelSpec) -> bool:
        stays_here = has_no_weights(model) or isinstance(model, LiveSpec)
        return stays_here or not (self.workers or self.address)

    def pinned(self, model: ModelSpec) -> ModelSpec:
        """The model with one value, for all its workers, in each `auto` key of its identity."""
        if isinstance(model, VlmPlannerSpec):
            return model.model_copy(update={"answerer": self.pinned(model.answerer)})
        if self.is_here(model) or not (choosers := left_to_machine(model)):
            return model
        if not is_cluster(self.address):
            return model.model_copy(update={key: choose() for key, choose in choosers.items()})
        question = (getattr(model, "device", ""), *choosers)
        if question not in self._chosen:
            self._chosen[question] = _agreed(model.label, self._ask_workers(model))
        return model.model_copy(update=self._chosen[question])

    def _ask_workers(self, model: ModelSpec) -> list[dict[str, str]]:
        self._make_room()
        pool = Pool(Worker, self.workers, self.address)
        answers, cause = [], ""
        try:
            for call in [pool.actors[number].choices.remote(model) for number in pool.ready]:
                try:
                    answers.append(pool.ray.get(call))
                except pool.ray.exceptions.RayError as error:
                    cause = describe_error(getattr(error, "cause", error))[:300]
        finally:
            pool.close()
        if not answers:
            raise UserError(
                f"No worker could choose how to run {model.label} ({cause}); check the nodes, or "
                f"set `{min(left_to_machine(model))}`."
            )
        return answers


def _agreed(label: str, answers: list[dict[str, str]]) -> dict[str, str]:
    agreed = {}
    for key in answers[0]:
        values = sorted({answer[key] for answer in answers}, key=_PLAINEST_FIRST[key].index)
        agreed[key] = values[0]
        if len(values) > 1:
            tell(
                f"{label}: the workers' machines differ in `{key}` ({', '.join(values)}), so all "
                f"use {values[0]}."
            )
    return agreed
