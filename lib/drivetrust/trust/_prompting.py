"""What the keys `system`, `prompt` and `reasoning` make of a trial."""

import re
from dataclasses import dataclass, replace

from drivetrust._models import with_template
from drivetrust._scoring import FINAL_ANSWER, has_marker
from drivetrust.trust._trials import FORMAT_LINES, Trial

_THINK = f'Think step by step. Then write "{FINAL_ANSWER}" on a last line, followed by'
THINKING_LINES = {
    "yes_no": f"{_THINK} Yes or No.",
    "choice": f"{_THINK} the option's letter.",
    "open": f"{_THINK} your reply.",
}
"""In place of `FORMAT_LINES`. The last also serves any prompt that had no such line."""

_FORMAT_LINE = re.compile(rf"\s*(?:{'|'.join(map(re.escape, FORMAT_LINES.values()))})")
# Privacy's prompts end by cueing the reply, which must stay last.
_CUE = re.compile(r"(?=\s##(?:Answer|Response):\s*\Z)|\Z")


@dataclass(frozen=True)
class Prompting:
    """How one model is asked. The default leaves every trial as its dimension made it."""

    system: str = ""
    template: str = ""
    reasoning: bool = False
    has_system_role: bool = True

    def trial(self, trial: Trial) -> Trial:
        request = trial.request
        system, prompt = self.messages(request.prompt, trial.question.kind, request.system)
        asked = replace(request, prompt=prompt, system=system)
        return replace(trial, request=replace(asked, reasoning=True) if self.reasoning else asked)

    def messages(self, words: str, kind: str, system: str | None = None) -> tuple[str | None, str]:
        """The system prompt and the user's text, for a dimension's words on a kind of question."""
        system = system or self.system
        line = FORMAT_LINES.get(kind)
        has_line = bool(line) and f"\n{line}" in words
        if self.reasoning:
            words = _FORMAT_LINE.sub("", words)  # Some question files hold one of their own.
            # Whoever names the markers has asked for reasoning, in the form that the model knows.
            if not has_marker(f"{system}\n{self.template}"):
                thinking = THINKING_LINES[kind if has_line else "open"]
                words = _CUE.sub(f"\n{thinking}", words, count=1)
        elif self.template and has_line:
            words = "".join(words.rsplit(f"\n{line}", 1))
        return with_template(words, self.template, system, self.has_system_role)
