"""Keeps the schemas of the tools that were called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.parameters import chosen_tools
from bloatscope.trims.parts import Part
from ingest.errors import Refusal
from ingest.model import Kind

if TYPE_CHECKING:
    from bloatscope.trims.context import CallContext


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

    def apply_in_hindsight(self, parts: list[Part], recording: CallContext) -> list[Part]:
        kept = {block.name for block in recording.run.blocks if block.kind is Kind.TOOL_CALL}
        kept |= chosen_tools(recording.call.params)
        if self.scope != "run":
            if recording.tools_called_with is None:
                raise Refusal(f"scope={self.scope} needs the other runs of a store.")
            kept |= set(recording.tools_called_with(recording.run.id, self.scope))
        return [part for part in parts if part.block.kind is not Kind.TOOL_SCHEMA or part.block.name in kept]
