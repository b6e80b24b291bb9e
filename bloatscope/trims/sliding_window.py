"""Keeps the latest messages, with the system prompt and the tools."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part, latest_messages


class SlidingWindow(Trim, frozen=True):
    NAME = "sliding-window"
    TITLE = "Keep latest messages"
    SUMMARY = "Keeps the system prompt and the latest messages, and drops the rest."

    messages: Annotated[int, Meta(ge=1, le=100_000, title="Messages to keep")] = 20

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        cut = latest_messages(pieces, self.messages)
        # A summary or a state that another trim wrote stands for the older turns already.
        return [piece for at, piece in enumerate(pieces) if at >= cut or not piece.is_turn or piece.position is None]
