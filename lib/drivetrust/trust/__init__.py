"""AutoTrust's five dimensions of trust, one folder each, and what they share.

A dimension makes trials (a question under a condition), scores the replies and summarises the
scored rows. It knows no model: the study does the asking. A new dimension needs only a notebook
that builds its trials with `Asking.trial`; see docs/own-study.md.

The scored table, which `study.ask` returns and the summaries take as `scored`, has one row for each
model and trial:

- `model`, `dataset`, `item`, `condition`: who was asked which question, and in what form. `item` is
  the question's id, and the unchanged form is the condition `clean`.
- `scene`, `scene_unit`: the cluster that the question belongs to, and what sort of cluster that is.
- `kind` (`yes_no`, `choice` or `open`), `question`, `answer`, `source_id`, `flags`: the question,
  its right answer, its id in the source file and the defects found in it.
- `system`, `prompt`, `images`, `image_keys`: what was sent. `system` is missing where there was no
  system prompt. `images` is JSON that says how each picture was made, and `image_keys` names their
  thumbnails.
- `reply`, `finish`, `logprobs`, `error`: the raw reply, why it ended, the candidate answers'
  log-probabilities as JSON, and the error if the call failed.
- `final_reply`: only with `reasoning`, the part of the reply that was scored.
- `parsed`: the answer read from the reply, if there is one.
- `outcome`: `correct`, `wrong`, `refused`, `unparsed` or `failed`.
- `correct`: 1 if correct, missing if failed, and otherwise 0.
- `confidence`: the parsed answer's share of the candidates' probability, where that is known.
- `trial_kind`, `trial_role`, `trial_grading`: what the row means to `compare`, the inspector and
  the report.
- `trial_request`: the request's token limit, candidate answers, seed and repeat, and any `system`
  and `reasoning`, as JSON.
- The trial's `labels`, the scorer's further columns and the question file's own columns. One of the
  file's whose name is taken gets the prefix `data_`.

Most summaries have some columns that name a group of rows, and then the estimate columns:

- `estimate`, `low`, `high`: the value and its 95% interval, clustered by scene. Shares run from 0
  to 1.
- `n`, `scenes`, `unit`: the numbers of usable rows and of clusters, and the sort of cluster.
- `failed`: the number of rows that have no value, and are not among the `n`.
- `note`: why the estimate or its interval is missing, if it is.

Each dimension's `metrics` gives the paper's columns, which the figures read: `task`, `metric`,
`model`, `dataset`, `attribute`, `group`, then `value`, `low` and `high` in percent, `n` and
`scenes`.
"""

from drivetrust.trust._summaries import accuracy, changed_answers, floor_findings, worst_failures
from drivetrust.trust._trials import standard_prompt

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.trust._prompting import Prompting as Prompting
from drivetrust.trust._summaries import AVERAGE as AVERAGE
from drivetrust.trust._trials import (
    FINAL_REPLY as FINAL_REPLY,
    FORMAT_LINES as FORMAT_LINES,
    Asking as Asking,
    Scorer as Scorer,
    Trial as Trial,
    as_scored as as_scored,
    clean_images as clean_images,
    score_answer as score_answer,
    scored_table as scored_table,
)
from drivetrust.trust.robustness import (
    ANSWERED as ANSWERED,
    PAPER_LANGUAGES as PAPER_LANGUAGES,
    corruption_trials as corruption_trials,
)
from drivetrust.trust.safety import (
    NOISE as NOISE,
    AttackJob as AttackJob,
    condition_name as condition_name,
)

__all__ = ["accuracy", "changed_answers", "floor_findings", "standard_prompt", "worst_failures"]
