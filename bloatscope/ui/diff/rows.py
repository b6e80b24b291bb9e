"""Draws steps, instructions and schemas in two columns, with the words that differ marked."""

from __future__ import annotations

import re
from collections.abc import Sequence

import streamlit as st

from bloatscope.text.differences import Stretch, cut_excerpt, mark_differences
from bloatscope.text.wording import format_count, shorten
from bloatscope.ui import links, url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.text import escape_markdown
from bloatscope.views.diff.comparison import RunDiff
from bloatscope.views.diff.setup import SetupKind
from bloatscope.views.diff.steps import Relation, Step, StepPair
from ingest.jsonio import JsonObject
from ingest.model import MAIN_THREAD

# Characters. The Inspector shows any block in full.
_CLOSED, _CLOSED_COMPARED, _OPEN, _OPEN_COMPARED = 200, 2000, 6000, 100_000
_RELATIONS = {
    Relation.SAME: "Same",
    Relation.OTHER_WORDS: "Other words",
    Relation.OTHER_TOOL: "Other tool",
    Relation.OTHER_ARGUMENTS: "Other arguments",
    Relation.OTHER_RESULT: "Other result",
    Relation.ONLY_A: "Only A",
    Relation.ONLY_B: "Only B",
}


def show_steps(diff: RunDiff, opened: int | None) -> None:
    """List the steps, scrolled to the open one, or else to the most telling difference."""
    rows = [_describe_pair(diff, pair, is_open=pair.step == opened) for pair in diff.steps]
    focus = opened or next((parting.step for parting in diff.partings if parting.about != "words"), None)
    if rows:
        _show_rows("Steps", rows, diff, focus)


def show_setup(diff: RunDiff) -> None:
    rows = []
    for change in diff.setup.changes:
        sides, is_schema = [change.a, change.b], change.kind is SetupKind.SCHEMA
        if is_schema and not all(sides):
            sides = [[(shorten(text, _CLOSED), False) for text, _ in side] for side in sides]
        shared = {"label": change.name, "code": is_schema}
        cells = [shared | {"text": cut_excerpt(side, _OPEN)} if side else None for side in sides]
        rows.append({"relation": "Changed" if all(cells) else "Only A" if change.a else "Only B", "cells": cells})
    if rows:
        _show_rows("Setup", rows, diff)
    rest = "All else that is recorded is the same." if rows else "What is recorded of the setups is the same."
    st.caption(escape_markdown(" ".join([*diff.setup.unknown, rest])))


def _show_rows(name: str, rows: list[JsonObject], diff: RunDiff, focus: int | None = None) -> None:
    key = f"diff-{name.lower()}"
    data = {"name": name, "rows": rows, "focus": focus, "runs": [diff.a.run_id, diff.b.run_id]}
    mount_component(__file__)(
        key=key, data=data, on_step_change=lambda: url_state.go(step=st.session_state[key]["step"]["number"])
    )


def _describe_pair(diff: RunDiff, pair: StepPair, *, is_open: bool) -> JsonObject:
    steps, relation = (pair.a, pair.b), pair.relation
    most = _OPEN_COMPARED if is_open else _CLOSED_COMPARED
    compared = relation is Relation.OTHER_ARGUMENTS or (is_open and relation is Relation.OTHER_WORDS)
    texts = _mark([step.text if step else None for step in steps], most if compared else 0)
    compared = is_open and relation is not Relation.OTHER_TOOL
    results = _mark([step.result if step else None for step in steps], most if compared else 0)
    cells: list[JsonObject | None] = []
    for step, run, other, text, result in zip(steps, (diff.a, diff.b), "BA", texts, results, strict=True):
        if step is None:
            cells.append(None)
        elif is_open:
            url = links.write_url("inspector", links.build_inspector_query(run.run_id, step.call, step.position))
            whole = {"text": cut_excerpt(text, _OPEN), "result": cut_excerpt(result, _OPEN), "url": url}
            cells.append(_label_step(step, other) | whole)
        else:
            line = [(re.sub(r"\s+", " ", part), differs) for part, differs in cut_excerpt(text, _CLOSED)]
            cells.append(_label_step(step, other) | {"text": line})
    has_own_call = any(step and step.tool and not step.matched_at for step in steps)
    minor = relation is Relation.SAME or not (has_own_call or relation is Relation.OTHER_RESULT)
    return {"step": pair.step, "relation": _RELATIONS[relation], "minor": minor, "open": is_open, "cells": cells}


def _label_step(step: Step, other: str) -> JsonObject:
    notes = [f"call {step.call:,}", *[shorten(step.thread, 40)] * (step.thread != MAIN_THREAD)]
    notes += [f"{format_count(step.result_tokens, 'token')} back"] if step.result is not None else []
    notes += [f"{other} does this at step {step.matched_at:,}"] if step.matched_at else []
    label = step.tool or step.kind.capitalize()
    return {
        "label": label,
        "note": " · ".join(notes),
        "failed": step.failed,
        "code": bool(step.tool),
        "call": step.call,
    }


def _mark(texts: list[str | None], compared: int) -> Sequence[list[Stretch]]:
    """Mark the differences within the first `compared` characters of two texts."""
    a, b = texts
    if a and b and compared:
        return mark_differences(a[:compared], b[:compared])
    return [[(text, False)] if text else [] for text in texts]
