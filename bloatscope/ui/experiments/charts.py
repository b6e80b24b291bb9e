"""Savings against risk, and good replies with and without each trim."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from bloatscope.experiments.results import Arm
from bloatscope.experiments.sentences import LOW_RISK
from bloatscope.experiments.survey import Saving
from bloatscope.text.verdict import Verdict
from bloatscope.views.palette import ACCENT, ALERT, NEUTRAL

Chart = Any
PICK = "pick"
_HEIGHT = 470
# As shares of the plot: how far apart two labels must be, and from where on a label goes left of its point.
_LINE, _LABEL_WIDTH, _FLIP, _GAP = 0.052, 0.5, 0.55, 0.025
_LEGEND: dict[str, Any] = {"orient": "top", "title": None, "symbolOpacity": 1, "labelLimit": 260, "columns": 3}
_SHARES = alt.Axis(format="%", tickCount=6)
_KINDS = {"Saves": (ACCENT, "circle"), "Needs hindsight": (NEUTRAL, "diamond"), "Costs more": (ALERT, "triangle-down")}
_SIDES = {"Untrimmed": (NEUTRAL, "square"), "Trimmed": (ACCENT, "circle"), "Trimmed: worse": (ALERT, "triangle-left")}


def draw_savings(savings: Sequence[Saving], picked: str, *, by_cost: bool) -> Chart:
    marks = pd.DataFrame(
        {
            "trim": one.trim,
            "title": one.title,
            "risk": one.risk,
            "saved": saved,
            "tokens": one.tokens.estimate,
            "kind": "Costs more" if saved < 0 else "Needs hindsight" if one.hindsight else "Saves",
        }
        for one in savings
        for saved in [(one.gain if by_cost else one.tokens).estimate]
    )
    right = min(1.0, max(4 * LOW_RISK, marks["risk"].max() * 1.15))
    low, high = min(0.0, marks["saved"].min()), max(0.1, marks["saved"].max())
    marks = _place_labels(marks, right, high - low)
    margin = (high - low) * 0.06
    bottom, top = min(low, marks["label_y"].min()) - margin, max(high, marks["label_y"].max()) + margin

    what = "Input cost saved" if by_cost else "Input tokens saved"
    across = alt.Scale(domain=[-0.02 * right, right], nice=False)
    x = alt.X("risk:Q", scale=across, axis=_SHARES, title="Calls that lose something needed")
    y = alt.Y("saved:Q", scale=alt.Scale(domain=[bottom, top], nice=False), axis=_SHARES, title=what)
    corner = alt.Chart(pd.DataFrame([{"risk": -0.02 * right, "saved": 0, "edge": LOW_RISK, "top": top}]))
    tips = [
        alt.Tooltip("title:N", title="Trim"),
        alt.Tooltip("saved:Q", title=what, format=".1%"),
        *([alt.Tooltip("tokens:Q", title="Input tokens saved", format=".1%")] if by_cost else []),
        alt.Tooltip("risk:Q", title="Calls at risk", format=".1%"),
    ]
    is_picked = alt.datum.trim == picked
    base = alt.Chart(marks)
    points = base.mark_point(filled=True, opacity=1, cursor="pointer").encode(
        x,
        y,
        size=alt.condition(is_picked, alt.value(330), alt.value(130)),
        tooltip=tips,
        **_encode_styles(marks, _KINDS),
    )
    labels = base.mark_text(
        align=alt.expr("datum.align"),
        fontWeight=alt.expr("datum.picked ? 'bold' : 'normal'"),
        fontSize=13,
        color=NEUTRAL,
        cursor="pointer",
    ).encode(x="label_x:Q", y="label_y:Q", text="title:N", tooltip=tips)
    return alt.layer(
        corner.mark_rect(color=ACCENT, opacity=0.09, aria=False).encode(x, y, x2="edge:Q", y2="top:Q"),
        corner.mark_rule(color=NEUTRAL, aria=False).encode(y),
        base.mark_rule(color=NEUTRAL, opacity=0.5, aria=False).encode(x, y, x2="label_x:Q", y2="label_y:Q"),
        points.add_params(alt.selection_point(PICK, fields=["trim"], toggle=False)),
        labels.transform_calculate(picked=is_picked),
    ).properties(height=_HEIGHT)


def _place_labels(marks: pd.DataFrame, width: float, height: float) -> pd.DataFrame:
    """Each label stands just above its point, or lower where another is in the way."""
    marks = marks.sort_values("saved", ascending=False, kind="stable")
    taken: list[tuple[float, float]] = []
    places = []
    for risk, saved in zip(marks["risk"], marks["saved"], strict=True):
        flipped = risk / width > _FLIP
        start = risk / width - _LABEL_WIDTH * flipped
        level = min(
            [
                saved + _LINE * height / 2,
                *(other - _LINE * height for left, other in taken if abs(left - start) < _LABEL_WIDTH),
            ]
        )
        # The zero line would strike a label through.
        level = -_LINE * height / 2 if abs(level) < _LINE * height / 2 else level
        taken.append((start, level))
        places.append((risk + (-_GAP if flipped else _GAP) * width, level, "right" if flipped else "left"))
    return marks.join(pd.DataFrame(places, marks.index, ["label_x", "label_y", "align"]))


def draw_good_replies(arms: Sequence[Arm]) -> Chart:
    marks = pd.DataFrame(
        {"title": arm.title, "kind": kind, "good": scores.good, "calls": len(arm.tried), "says": arm.result.label}
        for arm in arms
        for kind, scores in (
            ("Untrimmed", arm.baseline),
            ("Trimmed: worse" if arm.result is Verdict.WORSE else "Trimmed", arm.trimmed),
        )
    )
    names = alt.Axis(title=None, labelLimit=240, ticks=False, domain=False, labelOverlap=False, labelPadding=12)
    base = alt.Chart(marks).encode(
        x=alt.X("good:Q", scale=alt.Scale(domain=[0, 1]), axis=_SHARES, title="Good replies"),
        y=alt.Y("title:N", sort=[arm.title for arm in arms], axis=names),
    )
    tips = [
        alt.Tooltip("title:N", title="Trim"),
        alt.Tooltip("kind:N", title="Side"),
        alt.Tooltip("good:Q", title="Good replies", format=".0%"),
        alt.Tooltip("calls:Q", title="Calls"),
        alt.Tooltip("says:N", title="Verdict"),
    ]
    size = alt.condition(alt.datum.kind == "Untrimmed", alt.value(240), alt.value(130))
    points = base.mark_point(filled=True, opacity=1).encode(tooltip=tips, size=size, **_encode_styles(marks, _SIDES))
    line = base.mark_line(color=NEUTRAL, aria=False).encode(detail="title:N")
    return (line + points).properties(height=110 + 34 * len(arms))


def _encode_styles(marks: pd.DataFrame, styles: dict[str, tuple[str, str]]) -> dict[str, Any]:
    """Colour, and a shape for those who cannot tell the colours apart."""
    kinds, legend = [kind for kind in styles if kind in set(marks["kind"])], alt.Legend(**_LEGEND)
    colours, shapes = (alt.Scale(domain=kinds, range=[styles[kind][part] for kind in kinds]) for part in (0, 1))
    return {
        "color": alt.Color("kind:N", scale=colours, legend=legend),
        "shape": alt.Shape("kind:N", scale=shapes, legend=legend),
    }
