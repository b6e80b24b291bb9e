"""Reads what a page shows under AppTest."""

import json


def text_of(page):
    assert not page.exception
    kinds = (
        "title",
        "header",
        "subheader",
        "markdown",
        "caption",
        "text",
        "code",
        "info",
        "success",
        "warning",
        "error",
    )
    shown = "\n".join(element.value for kind in kinds for element in getattr(page, kind))
    return shown.replace("\\", "").replace("\u2060", "")


def drawn(page):
    """The data of each of our own components."""
    assert not page.exception
    components = [element.proto for element in page.get("bidi_component")]
    return [json.loads(one.json) for one in components if one.component_name not in ("frame", "ticker")]


def labelled(widgets, start):
    return next(widget for widget in widgets if widget.label.replace("\\", "").startswith(start))
