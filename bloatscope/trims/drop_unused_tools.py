"""Keeps the schemas of the tools that were called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim, split_names
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from bloatscope.trims.tools import keep_tools
from ingest.dialects.tools import find_called_tools
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.trims.context import CallContext


class DropUnusedTools(Trim, frozen=True):
    NAME = "drop-unused-tools"
    TITLE = "Drop unused tools"
    SUMMARY = "Keeps only the tools that the run called, or drops those that you list."
    WITHOUT_HINDSIGHT = "List the tools to drop, as in drop-unused-tools:tools=refund+rebook."

    scope: Annotated[
        str, Meta(title="Scope", description="“run”, or a tag: keep what any run with the same value called.")
    ] = "run"
    tools: Annotated[
        str, Meta(title="Tools to drop", description="Such as refund+rebook. Empty drops those that were not called.")
    ] = ""

    @property
    def hindsight(self) -> bool:
        return not self.tools

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        dropped = set(split_names(self.tools))
        return keep_tools(parts, history.call.params, lambda name: name not in dropped)

    def apply_in_hindsight(self, parts: list[Part], recording: CallContext) -> list[Part]:
        kept = set(find_called_tools(recording.run.blocks))
        if self.scope != "run":
            if recording.tools_called_with is None:
                raise Refusal(f"scope={self.scope} needs the other runs of a store.")
            kept |= set(recording.tools_called_with(recording.run.id, self.scope))
        return keep_tools(parts, recording.call.params, kept.__contains__)
