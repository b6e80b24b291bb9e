"""Holds tool results to a share of the context window."""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from bloatscope.text.fields import read_fields, walk_leaves
from bloatscope.text.wording import shorten
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part, find_cut
from ingest.errors import Refusal
from ingest.jsonio import Json, dumps
from ingest.model import Kind
from ingest.pairing import reports_failure

_MOST_NAMES = 30


class ToolBudget(Trim, frozen=True):
    NAME = "tool-budget"
    TITLE = "Budget tool results"
    SUMMARY = "Over the budget, the oldest results shrink to their status, field names and a reference."

    share: Annotated[float, Meta(ge=0, le=1, title="Share of the window")] = 0.4
    window: Annotated[int, Meta(ge=0, le=10**9, title="Window", description="In tokens; 0 takes the model's.")] = 0

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        if not (window := self.window or history.ledger.count(1).window):
            raise Refusal("This model's context window is unknown. Give it, as in tool-budget:window=32000.")
        results = [index for index, part in enumerate(parts) if part.block.kind is Kind.TOOL_RESULT]
        excess = sum(history.count_tokens(parts[index]) for index in results) - self.share * window
        # The model has not yet seen the results that end the input.
        unseen, trimmed = find_cut(parts, 1), list(parts)
        for index in results:
            if excess <= 0 or index >= unseen:
                break
            trimmed[index] = parts[index].replace_if_shorter(_outline(parts[index]))
            excess -= history.count_tokens(parts[index]) - history.count_tokens(trimmed[index])
        return trimmed


def _outline(part: Part) -> str:
    status, names = _read_status_and_names(part.block.text)
    outline: dict[str, object] = {"status": status or ("error" if reports_failure(part.block) else "ok")}
    outline |= {"fields": names[:_MOST_NAMES]} if names else {"starts": shorten(part.block.text)}
    return dumps(outline | {"ref": part.block.call_id or part.tool})


@lru_cache(maxsize=512)
def _read_status_and_names(text: str) -> tuple[Json, list[str]]:
    found = list(walk_leaves(read_fields(text).value))
    status = next((value for path, value in found if path == ("status",)), None)
    return status, list(dict.fromkeys(next((key for key in path if isinstance(key, str)), "[]") for path, _ in found))
