"""Small widgets that the inspector's parts share."""

from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as w

from drivetrust._errors import UserError, describe_error
from drivetrust._text import excerpt, inert


class Status:
    """One line on what happened. A callback's exception would only reach JupyterLab's log."""

    def __init__(self) -> None:
        self.widget = w.HTML()

    def say(self, text: str) -> None:
        look = "line-height:1.4;padding:5px 6px 0;font-style:italic"
        self.widget.value = (
            f'<div role="status" style="{look}">{escape(inert(excerpt(text)))}</div>'
        )

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        def callback(*_: object) -> None:
            try:
                action()
            except (UserError, OSError) as error:
                self.say(f"Error: {describe_error(error)}")

        return callback


def button(label: str, on_click: Callable[..., None], **options: Any) -> w.Button:
    made = w.Button(description=label, layout={"width": "auto", "flex": "0 0 auto"}, **options)
    made.on_click(on_click)
    return made


def labelled(kind: type[w.Widget], label: str, width: str = "200px", **options: Any) -> Any:
    return kind(description=label, layout={"width": width}, **options)


def row(*children: w.Widget) -> w.HBox:
    return w.HBox(children, layout={"flex_flow": "row wrap"})


def set_visible(widget: w.Widget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"
