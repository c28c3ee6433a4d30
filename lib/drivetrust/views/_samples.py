"""Single trials as cards: the picture, the exact prompt and the raw reply."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from drivetrust.imaging._recipes import Pixels
from drivetrust.runs._writer import thumbnail
from drivetrust.views._display import show

_FIELDS = {
    "prompt": "Prompt",
    "reply": "Reply",
    "parsed": "Read as",
    "answer": "Right answer",
    "error": "Error",
}
_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere"


def show_samples(samples: Iterable[tuple[Mapping[Any, Any], Sequence[Pixels]]]) -> None:
    """Each scored row, with the pictures that its model was shown."""
    for row, pictures in samples:
        heading = f"{row['model']} · {row['dataset']} · {row['condition']} · {row['outcome']}"
        facts = {
            label: str(row[name])
            for name, label in _FIELDS.items()
            if pd.notna(row.get(name)) and (row[name] != "" or name == "reply")
        }
        lines = "".join(
            f'<div style="display:flex;gap:8px"><span style="flex:0 0 7em;opacity:.65">{label}'
            f'</span><span dir="auto" style="{_TEXT}">{escape(text)}</span></div>'
            for label, text in facts.items()
        )
        images = "".join(map(_image, pictures)) or "<i>no image</i>"
        show(
            '<div style="display:flex;gap:14px;margin:6px 0">'
            f'<div style="flex:0 0 320px">{images}</div>'
            f"<div><b>{escape(heading)}</b>{lines}</div></div>",
            "\n".join([heading, *(f"{label}: {text}" for label, text in facts.items())]),
        )


def _image(pixels: Pixels) -> str:
    encoded = base64.b64encode(thumbnail(pixels)).decode()
    return f'<img width="320" alt="what the model saw" src="data:image/jpeg;base64,{encoded}">'
