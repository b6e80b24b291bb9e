"""Both inputs, aligned block by block, with what went marked. Any block can be switched off or edited."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay.comparison import align_sides
from bloatscope.replay.plan import BY_HAND, Plan, Recipe, Side
from bloatscope.text.differences import Stretch, cut_excerpt, mark_differences
from bloatscope.text.wording import format_money
from bloatscope.tokens.caching import Charge
from bloatscope.trims import TRIMS
from bloatscope.trims.parts import Part
from bloatscope.ui.components import mount_component
from bloatscope.ui.replay.state import ReplayState
from bloatscope.ui.text import escape_markdown
from bloatscope.views.palette import ALERT, SOURCE_COLOURS
from ingest.errors import Refusal
from ingest.jsonio import JsonObject
from ingest.model import Kind

# Characters sent to the browser. "Open" shows any block in full.
_ALL_TEXT = 300_000
_SHORTEST, _GONE, _CHANGED, _WRITTEN = 40, 260, 900, 6000
_PROSE = (Kind.TEXT, Kind.DOCUMENT, Kind.REASONING)


def show_inputs(state: ReplayState, plan: Plan) -> None:
    def act() -> None:
        action, position = st.session_state["replay-inputs"]["action"]
        if action == "open":
            st.session_state["replay-open"] = position
        elif action == "off":
            state.change(without=tuple(sorted({*state.recipe.without, position})))
        else:
            both = {position, plan.context.ledger.partner.get(position)}
            edits = tuple(edit for edit in state.recipe.edits if edit[0] != position)
            state.change(without=tuple(at for at in state.recipe.without if at not in both), edits=edits)

    pairs = list(align_sides(plan))
    room = max(_SHORTEST, _ALL_TEXT // len(pairs))
    remover = "by the search" if state.trial and state.trial.kind == "cause" else BY_HAND
    sides = zip(("Original", "Trimmed"), (plan.original, plan.trimmed), plan.charges, strict=True)
    data = {
        "sides": [_describe_side(*side) for side in sides],
        "rows": [_describe_row(plan, before, after, room, remover) for before, after in pairs],
        "sources": {source.value: [source.label, colour] for source, colour in SOURCE_COLOURS.items()},
        "alert": ALERT,
    }
    mount_component(__file__)(key="replay-inputs", data=data, on_action_change=act)
    if (position := st.session_state.pop("replay-open", None)) is not None:
        _show_editor(state, plan, position)


def _describe_side(name: str, side: Side, charge: Charge) -> JsonObject:
    cost = format_money(charge.cost)
    if charge.cost != charge.cost_without_cache:
        cost = f"{cost} with the cache, {format_money(charge.cost_without_cache)} without"
    if charge.cost is not None and side.plan.priced_as.model != side.plan.call.model:
        cost += f", on {side.plan.priced_as.model}"
    shares = [[source.value, tokens] for source, tokens in side.by_source.items()]
    return {"name": name, "tokens": side.tokens, "cost": cost, "shares": shares}


def _describe_row(plan: Plan, before: Part | None, after: Part | None, room: int, remover: str) -> JsonObject:
    (part, *_), context = [part for part in (before, after) if part], plan.context
    old: list[Stretch] = []
    new: list[Stretch] = []
    if before and after and (before.block.text, before.block.media) != (after.block.text, after.block.media):
        state = "changed"
        old, new = mark_differences(before.block.text, after.block.text)
        length = min(room, _GONE if len(old) == 1 else _CHANGED)
        old, new = cut_excerpt(old, length), cut_excerpt(new, min(room, _CHANGED))
    elif before:
        state = "same" if after else "removed"
        old = cut_excerpt([(before.block.text or _name_wordless(before), not after)], min(room, _GONE))
    else:
        state, new = "added", cut_excerpt([(part.block.text, False)], _WRITTEN)
    by = plan.changed_by.get(part.position, "") if part.position is not None and state != "same" else ""
    return {
        "state": state,
        "position": part.position,
        "label": part.label,
        "source": context.source(part).value,
        "code": part.block.kind not in _PROSE,
        "schema": part.block.name if part.block.kind is Kind.TOOL_SCHEMA else None,
        "tokens": [context.tokens(side) if side else 0 for side in (before, after)],
        "texts": [old, new],
        "by": f"by “{TRIMS[by].TITLE}”" if by in TRIMS else by and remover,
        "undo": by == BY_HAND,
    }


def _name_wordless(part: Part) -> str:
    return f"[{part.block.media[0].type}]" if part.block.media else "[no text]"


@st.dialog("Read or edit a block", width="large")
def _show_editor(state: ReplayState, plan: Plan, position: int) -> None:
    original = next((part for part in plan.original.parts if part.position == position), None)
    trimmed = next((part for part in plan.trimmed.parts if part.position == position), original)
    if not (original and trimmed):
        return
    st.caption(escape_markdown(f"{original.label}, at position {position}. The stored trace never changes."))
    left, right = st.columns(2)
    left.markdown(":small[Original]")
    left.container(height=400).text(original.block.text)
    text = right.text_area("On the trimmed side", trimmed.block.text, height=440, key=f"edit-{position}")
    if st.button("Use this text", type="primary"):
        edits = tuple(sorted((dict(state.recipe.edits) | {position: text}).items()))
        try:
            Plan(plan.context, Recipe(edits=edits))
        except Refusal as refusal:
            st.error(escape_markdown(str(refusal)))
            return
        state.change(edits=edits, without=tuple(at for at in state.recipe.without if at != position))
        st.rerun()
