"""Exports a chart as a titled image for a slide, and a table as CSV. Both have their credentials masked."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import altair as alt
import streamlit as st

from ingest.redaction import Redactor, mask_credentials

_WIDTH, _TITLE_LINE, _NOTE_LINE = 900, 80, 135


def render_slide(chart: Any, title: str, notes: Sequence[str]) -> bytes:
    import vl_convert

    lines = [line for note in notes for line in textwrap.wrap(mask_credentials(note), _NOTE_LINE)]
    rows = textwrap.wrap(mask_credentials(title), _TITLE_LINE, break_on_hyphens=False)
    heading = alt.Title(rows, subtitle=lines, anchor="start", fontSize=22, subtitleFontSize=14, offset=18)
    page = (
        chart.properties(title=heading, width=_WIDTH, background="white", padding=24)
        .configure_title(subtitleColor="#555555", subtitlePadding=8, subtitleLineHeight=19)
        .configure_axis(labelFontSize=13, labelPadding=8, titleFontSize=13, gridColor="#E6E6E6")
        .configure_legend(labelFontSize=13)
        .configure_view(stroke=None)
    )
    return vl_convert.vegalite_to_png(Redactor().json(page.to_dict()), scale=2, allowed_base_urls=[])


def show_export_buttons(chart: Any, title: str, notes: Sequence[str], csv: Any, heading: str = "") -> None:
    """Offer the image and the figures that `csv` returns, each made only on a click. `heading` replaces the title."""
    name = "-".join(re.findall(r"[a-z0-9]+", title.lower()))
    with st.container(horizontal=True, gap="medium"):
        _show_download("Image for a slide", f"{name}.png", partial(render_slide, chart, heading or title, notes))
        _show_download("CSV", f"{name}.csv", partial(encode_csv, csv))


def show_csv_button(label: str, name: str, text: Callable[[], str]) -> None:
    _show_download(f"{label} as CSV", name, partial(encode_csv, text), key=f"table-{name}")


def encode_csv(text: Callable[[], str]) -> bytes:
    """Add the byte order mark without which Excel reads UTF-8 as Windows-1252."""
    return text().encode("utf-8-sig", "replace")


def _show_download(label: str, name: str, make: Callable[[], Any], key: str = "") -> None:
    mime, icon = ("image/png", ":material/image:") if name.endswith(".png") else ("text/csv", ":material/download:")
    st.download_button(label, make, name, mime, key or name, icon=icon, type="tertiary", on_click="ignore")
