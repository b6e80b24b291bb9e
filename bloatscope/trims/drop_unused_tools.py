"""Keeps the schemas of the tools that were called."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part
from bloatscope.trims.parameters import chosen_tools
from ingest.errors import Refusal
from ingest.model import Kind


class DropUnusedTools(Trim, frozen=True):
    NAME = "drop-unused-tools"
    TITLE = "Drop unused tools"
    SUMMARY = "Keeps only the tools that the run called."

    scope: Annotated[
        str, Meta(title="Scope", description="“run”, or a tag: keep what any run with the same value called.")
    ] = "run"

    @property
    def hindsight(self) -> bool:
        return True

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        kept = {block.name for block in scene.run.blocks if block.kind is Kind.TOOL_CALL}
        kept |= chosen_tools(scene.call.params)
        if self.scope != "run":
            if scene.tools_called_with is None:
                raise Refusal(f"scope={self.scope} needs the other runs of a store.")
            kept |= set(scene.tools_called_with(scene.run.id, self.scope))
        return [piece for piece in pieces if piece.block.kind is not Kind.TOOL_SCHEMA or piece.block.name in kept]
