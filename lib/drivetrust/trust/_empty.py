"""A task that is skipped leaves a scored table with no rows, and so without its labels."""

from collections.abc import Mapping

import pandas as pd


def with_label_columns(scored: pd.DataFrame, labels: Mapping[str, object]) -> pd.DataFrame:
    """The table, with the columns that its trials' `labels` would have made had there been any."""
    if len(scored):
        return scored
    texts = ["model", "dataset", "item", "scene", "condition"]
    return scored.assign(**labels).astype(dict.fromkeys(texts, str))
