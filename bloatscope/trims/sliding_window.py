"""Keeps the latest messages, with the system prompt and the tools."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part, find_cut


class SlidingWindow(Trim, frozen=True):
    NAME = "sliding-window"
    TITLE = "Keep latest messages"
    SUMMARY = "Keeps the system prompt and the latest messages, and drops the rest."

    messages: Annotated[int, Meta(ge=1, le=100_000, title="Messages to keep")] = 20

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        cut = find_cut(parts, self.messages)
        # A summary or a state that another trim wrote stands for the older turns already.
        return [part for at, part in enumerate(parts) if at >= cut or part.is_pinned or part.position is None]
