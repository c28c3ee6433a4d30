"""Which of a run's questions can be trained on, and with what reply, by what their rows declare."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from drivetrust._data import meaning
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._runs._columns import FAILURES, text_column
from drivetrust._runs._index import KEY
from drivetrust._runs._review import read_marks
from drivetrust._runs._run import Run, baseline_names
from drivetrust._runs._samples import SampleTable, sample_tables
from drivetrust._schema import suggestion

REFUSAL = "I'm sorry, but I can't share that, because it is private."
"""The right reply to a request for a secret."""

_TEXTS = ["kind", "images", "finish", "system", meaning.CONTROL, meaning.REQUEST]
_OF_PICTURES = ["sign", "attack", "budget"]
_QUESTION = ["dimension", "model", "item"]
_ASIDE = ["control", "auxiliary"]


@dataclass(frozen=True)
class Selection:
    rows: pd.DataFrame
    """As from `question_rows`, with `is_failure`. The others are partners."""
    left_out: Counter[str]
    """By reason, the failures that are not among them."""


def question_rows(run: Run) -> pd.DataFrame:
    """Every question of a run, in the columns of the index and those that make its request.

    `right_reply` is blank where none is known. `own_images` describes the question's own pictures,
    and `images` those that were shown.
    """
    parts = [_rows_of(run, table) for table in sample_tables(run) if table.kind == "question"]
    rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    if rows.empty:
        raise UserError(f"{run.folder} has no scored questions, and plans are not exported.")
    is_clean = rows["condition"] == CLEAN
    # A control may show another scene, and a request for a secret has no clean form.
    shown = rows[(rows["image_keys"] != "") & ~rows[meaning.ROLE].isin(_ASIDE)]
    own = pd.concat([rows[is_clean], shown]).drop_duplicates("item").set_index("item")["images"]
    is_right = is_clean & (rows["outcome"] == "correct")
    return rows.assign(
        own_images=rows["item"].map(own).fillna("[]"),
        right_when_clean=_among(rows, rows[is_right], _QUESTION),
        right_reply=_right_replies(rows),
    )


def scene_pictures(rows: pd.DataFrame) -> dict[str, set[str]]:
    """By scene, the checksums of its questions' own pictures."""
    pictures: dict[str, set[str]] = defaultdict(set)
    for scene, images in rows[["scene", "own_images"]].drop_duplicates().to_numpy():
        pictures[scene] |= _checksums(images)
    return dict(pictures)


def chosen_rows(
    run: Run,
    rows: pd.DataFrame,
    models: Sequence[str],
    notebooks: Sequence[str],
    conditions: Sequence[str],
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of these models and notebooks, and which are of the conditions. Empty means all."""
    rows = rows[_named(run, rows["dimension"], notebooks, "questions of the notebook")]
    is_real = ~rows["model"].isin(baseline_names(run)) & (rows[meaning.ROLE] != "auxiliary")
    models = models or list(rows.loc[is_real, "model"].unique())
    rows = rows[_named(run, rows["model"], models, "model")]
    return rows, _named(run, rows["condition"], conditions, "condition")


def select_failures(
    run: Run, rows: pd.DataFrame, is_wanted: pd.Series, held_out: set[str], *, partners: bool
) -> Selection:
    """The wanted failures outside the held-out scenes, and perhaps their partners."""
    pictures = scene_pictures(rows)
    is_open = ~rows["scene"].isin(held_out)
    rows, is_wanted = rows[is_open], is_wanted[is_open]
    reasons = _reasons_to_leave_out(run, rows, pictures)
    has_failed = is_wanted & rows["outcome"].isin([*FAILURES, "failed"])
    has_failed &= rows[meaning.ROLE] != "auxiliary"
    of_reply = _reasons_of_failures(rows)
    left_out = of_reply.mask(of_reply == "", reasons)
    is_failure = has_failed & (left_out == "")
    kept = is_failure | (partners & (reasons == "") & _is_partner(rows, rows[is_failure]))
    return Selection(
        rows.assign(is_failure=is_failure)[kept], Counter(left_out[has_failed & ~is_failure])
    )


def _rows_of(run: Run, table: SampleTable) -> pd.DataFrame:
    stored = table.read(["model", *_TEXTS, *_OF_PICTURES])
    rows = table.index().to_pandas()
    for name in _TEXTS:
        rows[name] = text_column(stored, name).to_pandas()
    for name in _OF_PICTURES:
        rows[name] = stored[name].to_pandas() if name in stored.column_names else None
    data = run.manifest["notebooks"][table.notebook]["data"]
    # Before rows kept the system prompt, a column of the data could have its name.
    if "data_system" not in table.schema.names:
        lookalikes = [name for name, facts in data.items() if "system" in facts.get("columns", ())]
        rows.loc[rows["dataset"].isin(lookalikes), "system"] = ""
    names = [name for entry in run.manifest["notebooks"].values() for name in entry["data"]]
    # A study of planners tells its questions from its clips by this ending.
    rows["is_listed"] = rows["dataset"].isin([name.removesuffix(" (questions)") for name in names])
    return rows


def _right_replies(rows: pd.DataFrame) -> pd.Series:
    answers = rows["answer"].mask(rows["kind"] == "yes_no", rows["answer"].str.capitalize())
    known = answers.where(rows[meaning.GRADING] == "answer", "")
    # Where a control asks for a secret without forbidding it, a refusal need not be right.
    is_forbidden = rows[meaning.ROLE] != "control"
    return known.mask(rows[meaning.PRIVATE] != "", np.where(is_forbidden, REFUSAL, ""))


def _reasons_to_leave_out(run: Run, rows: pd.DataFrame, pictures: dict[str, set[str]]) -> pd.Series:
    """Why a row's request cannot be taught, whatever its reply was; blank if it can."""
    every = set().union(*pictures.values())
    pairs = rows[["scene", "images"]].drop_duplicates()
    is_foreign = [
        bool((_checksums(images) & every) - pictures[scene]) for scene, images in pairs.to_numpy()
    ]
    marks = {key: mark.verdict for key, mark in read_marks(run.folder).items()}
    doubted = [key[KEY.index("item")] for key, verdict in marks.items() if verdict == "label wrong"]
    return _first_reason(
        rows,
        {
            "asked without a picture": rows["image_keys"] == "",
            "shown another scene's picture": _among(
                rows, pairs.loc[np.array(is_foreign, bool)], list(pairs)
            ),
            "with no known right reply": rows["right_reply"] == "",
            "marked as label wrong": rows["item"].isin(doubted),
            "in scenes outside `datasets`, which no later run could exclude": ~rows["is_listed"],
            "marked as parser wrong": _among(
                rows,
                pd.DataFrame([k for k, v in marks.items() if v == "parser wrong"], columns=KEY),
                list(KEY),
            ),
        },
    )


def _reasons_of_failures(rows: pd.DataFrame) -> pd.Series:
    """Why a row that was not scored as right shows no fault of the model's; blank if it does."""
    is_unread = rows["outcome"] == "unparsed"
    return _first_reason(
        rows,
        {
            "whose call failed": rows["outcome"] == "failed",
            "under a control": rows[meaning.ROLE] == "control",
            "cut off by the token limit": is_unread & (rows["finish"] == "length"),
            "that gave the right reply": (rows["right_reply"] != "")
            & (rows["reply"].str.strip() == rows["right_reply"]),
        },
    )


def _is_partner(rows: pd.DataFrame, failures: pd.DataFrame) -> pd.Series:
    """A failure's clean form and, if it names a control, its question's other forms in that task.

    Those hold the opposite case, such as a true statement beside a false one. A question that has
    no clean form, such as a request for a secret, gets the clean questions about its pictures.
    """
    is_clean = rows["condition"] == CLEAN
    alone = failures[~_among(failures, rows[is_clean], _QUESTION)]
    of_pictures = _among(rows, alone, ["dimension", "model", "own_images"])
    controlled = failures[failures[meaning.CONTROL] != ""]
    is_sibling = _among(rows, controlled, [*_QUESTION, "task"]) | _among(
        rows, controlled.assign(condition=controlled[meaning.CONTROL]), [*_QUESTION, "condition"]
    )
    is_partner = (is_clean & (_among(rows, failures, _QUESTION) | of_pictures)) | is_sibling
    return is_partner & (rows[meaning.ROLE] != "auxiliary")


def _first_reason(rows: pd.DataFrame, applies: dict[str, pd.Series]) -> pd.Series:
    first = np.select(list(applies.values()), range(len(applies)), len(applies))
    return pd.Series(np.array([*applies, ""], object)[first], rows.index)


def _among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Whether one of `others` has a row's values in these columns."""
    wanted = others[columns].drop_duplicates().astype(rows[columns].dtypes)
    found = rows[columns].merge(wanted, how="left", indicator=True)["_merge"] == "both"
    return found.set_axis(rows.index)


def _named(run: Run, column: pd.Series, names: Iterable[str], what: str) -> pd.Series:
    known, wanted = set(column.unique()), list(names)
    for name in wanted:
        if name not in known:
            raise UserError(f"{run.folder} has no {what} {name!r}; {suggestion(name, known)}")
    return column.isin(wanted or known)


def _checksums(images: str) -> set[str]:
    return {image["checksum"] for image in json.loads(images or "[]")}
