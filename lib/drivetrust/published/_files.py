"""The package's CSV files."""

from functools import cache
from pathlib import Path

import pandas as pd


def read(name: str) -> pd.DataFrame:
    return _read(name).copy()


@cache
def _read(name: str) -> pd.DataFrame:
    path = Path(__file__).with_name(f"{name}.csv")
    return pd.read_csv(path, encoding="utf-8", keep_default_na=False, dtype={"table": str})
