"""Which of the keys `system`, `prompt` and `reasoning` a model is asked with, and its limits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from drivetrust._data import meaning
from drivetrust._models import Failure, HfSpec, ModelSpec, Reply
from drivetrust._study._params import Params, PromptKeys
from drivetrust.trust import Prompting, Trial

_REASONING_TOKENS = 2048
_FEWEST_REPLIES, _TOKENS_OF_AN_ANSWER = 8, 8

_NO_SYSTEM_ROLE = "takes no system prompt, so that was put before each question."
_BY_LIKELIHOOD = "answers by likelihood, at its first token, so it was asked without `reasoning`."
_AT_ONCE = "mostly answers at once, though `reasoning` asks it to think first."


class ModelPrompts:
    """A model's own keys, and where it has none, those of the study that tests it."""

    def __init__(self, params: Params, model: ModelSpec) -> None:
        self._params, self._model = params, model
        tested = [*getattr(params, "models", ()), getattr(params, "surrogate", None)]
        # By identity, since a judge may be written exactly as a model under test is.
        is_tested = isinstance(params, PromptKeys) and any(model is each for each in tested)
        self._of_study = params if is_tested else None
        self.prompting = self._prompting(self._of_study)

    def trials(self, trials: Sequence[Trial]) -> list[Trial]:
        """As they are sent. An auxiliary one, such as a judge's, gets only the model's own keys."""
        if self.prompting == Prompting():
            return list(trials)
        own = self._prompting(None)

        def prompted(trial: Trial) -> Trial:
            is_auxiliary = (trial.labels or {}).get(meaning.ROLE) == "auxiliary"
            trial = (own if is_auxiliary else self.prompting).trial(trial)
            return self._with_room(trial) if trial.request.reasoning else trial

        return list(map(prompted, trials))

    def notes(self, replies: Sequence[Reply | Failure]) -> Iterator[str]:
        """What was done in place of a key that the model cannot honour, or does not."""
        if not self.prompting.has_system_role:
            yield _NO_SYSTEM_ROLE
        limit = getattr(self._model, "max_tokens", None)
        if self._key("reasoning", self._of_study) and not self.prompting.reasoning:
            yield _BY_LIKELIHOOD
        elif self.prompting.reasoning and limit and limit < _REASONING_TOKENS:
            yield f"has only its own `max_tokens`, {limit}, for `reasoning` and its answer."
        # An API or a function may keep its reasoning to itself.
        if self.prompting.reasoning and isinstance(self._model, HfSpec):
            lengths = [r.reply_tokens for r in replies if isinstance(r, Reply) and r.reply_tokens]
            if len(lengths) >= _FEWEST_REPLIES and median(lengths) <= _TOKENS_OF_AN_ANSWER:
                yield _AT_ONCE

    def _prompting(self, study: Params | None) -> Prompting:
        system = str(self._key("system", study) or "")
        by_likelihood = getattr(self._model, "answers", None) == "likelihood"
        return Prompting(
            system,
            str(self._key("prompt", study) or ""),
            reasoning=bool(self._key("reasoning", study)) and not by_likelihood,
            has_system_role=not system or self._model.has_system_role,
        )

    def _key(self, name: str, study: Params | None) -> object:
        own = getattr(self._model, name, None)
        return getattr(study, name, None) if own is None else own

    def _with_room(self, trial: Trial) -> Trial:
        """Raise its token limit, unless the user chose that."""
        keys = ["closed_tokens", "open_tokens"][:: 1 if trial.question.closed else -1]
        limit = trial.request.max_tokens
        key = next((key for key in keys if getattr(self._params, key, None) == limit), None)
        if key is None or key in self._params.model_fields_set:
            return trial
        return replace(trial, request=replace(trial.request, max_tokens=_REASONING_TOKENS))
