"""What can be taken off a page: a chart as a titled image, on white and wide enough for a slide, and CSV."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import altair as alt
import streamlit as st

from ingest.redaction import Redactor, mask_credentials

_WIDTH, _TITLE_LINE, _NOTE_LINE = 900, 80, 135


def slide(chart: Any, title: str, notes: Sequence[str]) -> bytes:
    import vl_convert

    lines = [line for note in notes for line in textwrap.wrap(mask_credentials(note), _NOTE_LINE)]
    heading = alt.Title(
        textwrap.wrap(mask_credentials(title), _TITLE_LINE),
        subtitle=lines,
        anchor="start",
        fontSize=22,
        subtitleFontSize=14,
        offset=18,
    )
    page = (
        chart.properties(title=heading, width=_WIDTH, background="white", padding=24)
        .configure_title(subtitleColor="#555555", subtitlePadding=8, subtitleLineHeight=19)
        .configure_axis(labelFontSize=13, labelPadding=8, titleFontSize=13, gridColor="#E6E6E6")
        .configure_legend(labelFontSize=13)
        .configure_view(stroke=None)
    )
    return vl_convert.vegalite_to_png(Redactor().json(page.to_dict()), scale=2, allowed_base_urls=[])


def export_buttons(chart: Any, title: str, notes: Sequence[str], csv: Any, heading: str = "") -> None:
    """Neither file is made until it is asked for. `csv` returns the chart's figures; `heading` replaces the title."""
    name = "-".join(re.findall(r"[a-z0-9]+", title.lower()))
    quiet: dict[str, Any] = {"on_click": "ignore", "type": "tertiary"}
    with st.container(horizontal=True, gap="medium"):
        st.download_button(
            "Image for a slide",
            lambda: slide(chart, heading or title, notes),
            f"{name}.png",
            "image/png",
            f"{name}-png",
            icon=":material/image:",
            **quiet,
        )
        st.download_button("CSV", csv, f"{name}.csv", "text/csv", f"{name}-csv", icon=":material/download:", **quiet)


def csv_button(label: str, name: str, text: Callable[[], str]) -> None:
    icon = ":material/download:"
    st.download_button(f"{label} as CSV", text, name, "text/csv", name, icon=icon, type="tertiary", on_click="ignore")
