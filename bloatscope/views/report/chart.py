"""Lays out the report's chart of input by call. Lengths are percentages, so that it fits any width."""

from __future__ import annotations

import math

from msgspec import Struct

from bloatscope.tokens.sources import Source
from bloatscope.views.report.diagnosis import CallLine, Diagnosis

_MOST_BARS = 120
_LABELLED_BARS = 12
# A window far above the input would flatten the bars.
_WINDOW_REACH = 2


class ReportBar(Struct, frozen=True):
    line: CallLine
    parts: list[tuple[Source, float]]
    labelled: bool
    incident: bool


class Chart(Struct, frozen=True):
    bars: list[ReportBar]
    ticks: list[tuple[int, float]]
    window: tuple[int, float] | None
    calls_a_bar: int


def lay_out_chart(diagnosis: Diagnosis) -> Chart:
    """Lay out a bar for each call. In a long run, each bar is the largest of several calls."""
    calls, stride = diagnosis.calls, max(1, math.ceil(len(diagnosis.calls) / _MOST_BARS))
    stretches = [calls[start : start + stride] for start in range(0, len(calls), stride)]
    largest = max(calls, key=lambda line: line.input_tokens, default=None)
    window = largest.context_window if largest else None
    window = window if window and window <= _WINDOW_REACH * diagnosis.peak_tokens else None
    top = max(diagnosis.peak_tokens, window or 0, 1) * 1.08
    incidents = {item.call for item in diagnosis.findings if item.harm == "incident"}
    every = math.ceil(len(stretches) / _LABELLED_BARS)
    bars = []
    for index, stretch in enumerate(stretches):
        line = max(stretch, key=lambda line: line.input_tokens)
        parts = [(source, 100 * tokens / top) for source, tokens in line.by_source.items() if tokens]
        bars.append(ReportBar(line, parts, index % every == 0, any(other.call in incidents for other in stretch)))
    unit = 10 ** max(0, math.floor(math.log10(top / 5)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if top / (unit * factor) <= 5)
    ticks = [(tokens, 100 * tokens / top) for tokens in range(0, math.ceil(top), step)]
    return Chart(bars, ticks, (window, 100 * window / top) if window else None, stride)
