"""Working the inspector's widgets without a browser."""


def click(widget, label):
    """Press the first button whose label begins so; False if there is none."""
    if widget.layout.display == "none":
        return False
    if hasattr(widget, "click") and widget.description.startswith(label):
        widget.click()
        return True
    return any(click(child, label) for child in getattr(widget, "children", ()))


def text(widget):
    own = getattr(widget, "value", "")
    return " ".join([str(own), *map(text, getattr(widget, "children", ()))])


def offered(dropdown):
    return [label for label, _ in dropdown.options]


def opened(inspector, **filters):
    panel = inspector._panel
    panel.filters.only(filters)
    assert click(panel.gallery.widget, "Open")
    return panel


def mark(panel, verdict, note=""):
    panel.detail.verdict.value, panel.detail.note.value = verdict, note
