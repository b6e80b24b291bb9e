"""Holds tool results to a share of the context window."""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.fields import fields
from bloatscope.text.wording import shortened
from bloatscope.trims.base import PendingPrompts, Trim, replace_if_shorter
from bloatscope.trims.context import CallContext, Part, latest_messages
from ingest.errors import Refusal
from ingest.jsonio import Json, dumps
from ingest.model import Kind

_MOST_NAMES = 30


class ToolBudget(Trim, frozen=True):
    NAME = "tool-budget"
    TITLE = "Budget tool results"
    SUMMARY = "Over the budget, the oldest results shrink to their status, field names and a reference."

    share: Annotated[float, Meta(ge=0, le=1, title="Share of the window")] = 0.4
    window: Annotated[int, Meta(ge=0, le=10**9, title="Window", description="In tokens; 0 takes the model's.")] = 0

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        if not (window := self.window or scene.ledger.count(scene.number).window):
            raise Refusal("This model's context window is unknown. Give it, as in tool-budget:window=32000.")
        results = [index for index, piece in enumerate(pieces) if piece.block.kind is Kind.TOOL_RESULT]
        excess = sum(scene.tokens(pieces[index]) for index in results) - self.share * window
        # The model has not yet seen the results that end the input.
        unseen, trimmed = latest_messages(pieces, 1), list(pieces)
        for index in results:
            if excess <= 0 or index >= unseen:
                break
            trimmed[index] = replace_if_shorter(scene, pieces[index], _outline(scene, pieces[index]))
            excess -= scene.tokens(pieces[index]) - scene.tokens(trimmed[index])
        return trimmed


def _outline(scene: CallContext, piece: Part) -> str:
    status, names = _status_and_names(piece.block.text)
    outline: dict[str, object] = {"status": status or ("error" if piece.position in scene.ledger.failed else "ok")}
    outline |= {"fields": names[:_MOST_NAMES]} if names else {"starts": shortened(piece.block.text)}
    return dumps(outline | {"ref": piece.block.call_id or f"result {piece.position}"})


@lru_cache(maxsize=512)
def _status_and_names(text: str) -> tuple[Json, list[str]]:
    found = fields(text)
    status = next((value for path, value in found if path == ("status",)), None)
    return status, list(dict.fromkeys(next((key for key in path if isinstance(key, str)), "[]") for path, _ in found))
