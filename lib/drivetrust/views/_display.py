"""What a notebook shows: sentences, tables and pictures, in which users' text stays text."""

import html
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd
from IPython import get_ipython
from IPython.display import display

from drivetrust._engine import in_kernel, tell
from drivetrust._text import excerpt, without_overrides
from drivetrust.views._tables import cut_cells, each_cell, readable, unbroken

# MathJax would otherwise typeset whatever stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_MOST_ROWS = 80

_is_shown = ContextVar("is shown", default=True)


@contextmanager
def showing_nothing() -> Iterator[None]:
    """For a notebook that runs inside the user's own program, and is read in the report."""
    token = _is_shown.set(False)
    try:
        yield
    finally:
        _is_shown.reset(token)


def show(page: str, plain: str) -> None:
    """Display HTML in a notebook, and its plain form anywhere else."""
    if not _is_shown.get():
        return
    page, plain = without_overrides(page), without_overrides(plain)
    if get_ipython() is None:
        print(plain)
    else:
        display(
            {"text/html": f'<div class="{_NO_MATH}">{page}</div>', "text/plain": plain}, raw=True
        )


def show_saved(report: Path) -> None:
    """Say where a run is. A notebook gets a link to its report."""
    plain = f"Saved in {report.parent}; the report is {report.name}."
    if not in_kernel():
        tell(plain)
        return
    if address := _address(report):
        link = f'<a href="{address}" target="_blank">Open the report</a>'
        show(f"<p>Saved in {html.escape(str(report.parent))}. {link}.</p>", plain)
    else:
        show_text(f"{plain} Open it in a browser: it lies outside the folder that Jupyter serves.")


def _address(file: Path) -> str | None:
    """From the notebook's folder, in which its kernel started. None if Jupyter cannot get there."""
    if root := _served_folder():
        # The way may lead through a link, as when `outputs` is on another disk.
        doors = (door for door in (root, *root.glob("*")) if file.is_relative_to(door.resolve()))
        if not (door := next(doors, None)):
            return None
        file = door / file.relative_to(door.resolve())
    try:
        return quote(Path(os.path.relpath(file, get_ipython().starting_dir)).as_posix())
    except ValueError:  # It is on another drive.
        return None


def _served_folder() -> Path | None:
    """The root of the Jupyter server that started this kernel, if one did."""
    try:
        runtime = Path(get_ipython().config["IPKernelApp"]["connection_file"]).parent
        server = runtime / f"jpserver-{os.environ['JPY_PARENT_PID']}.json"
        return Path(json.loads(server.read_bytes())["root_dir"]).resolve()
    except (KeyError, OSError, TypeError, ValueError):
        return None


def show_png(png: bytes, description: str) -> None:
    if get_ipython() is not None and _is_shown.get():
        bundle = {"image/png": png, "text/plain": description}
        width = screen_width(png)
        display(bundle, metadata={"image/png": {"width": width, "alt": description}}, raw=True)


def screen_width(png: bytes) -> int:
    """Figures are drawn at 150 dots an inch, for print; a screen wants two thirds of that."""
    return int.from_bytes(png[16:20]) * 2 // 3


def show_text(text: str) -> None:
    text = excerpt(text)
    show(f'<p dir="auto">{html.escape(text)}</p>', text)


def show_dialogue(model: str, *turns: tuple[str, str]) -> None:
    text = "\n\n".join(
        f"Prompt:\n{excerpt(prompt)}\n{model}:\n{excerpt(reply.strip())}" for prompt, reply in turns
    )
    show(f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>', text)


def show_table(
    frame: pd.DataFrame,
    title: str,
    *,
    percent: bool = False,
    measures: Sequence[str] | None = None,
    only: Mapping[str, Sequence[str]] | None = None,
) -> None:
    table = readable(frame, title, percent=percent, measures=measures, only=only)
    cells, small_print = cut_cells(table.cells), " ".join(table.notes)
    if cells.empty:
        show_text(f"{title}: nothing to show. {small_print}".strip())
        return
    page = each_cell(cells, unbroken).to_html(index=False, border=0, max_rows=_MOST_ROWS)
    page = re.sub("<(t[dh])>", r'<\1 style="text-align:left">', page)
    below = small_print and f"<p><small>{html.escape(small_print)}</small></p>"
    plain = [table.title, cells.to_string(index=False, max_rows=_MOST_ROWS), small_print]
    show(f"<p><b>{html.escape(table.title)}</b></p>{page}{below}", "\n".join(plain).rstrip())


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("drivetrust.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.html.j2").render(**values)
