"""Stubs all but the latest tool results."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from ingest.model import Kind

STUB = "[result cleared]"


class MaskResults(Trim, frozen=True):
    NAME = "mask-results"
    TITLE = "Mask old results"
    SUMMARY = "Replaces all but the latest tool results with a stub."

    keep: Annotated[int, Meta(ge=0, le=10_000, title="Results to keep")] = 3
    step: Annotated[
        int, Meta(ge=1, le=10_000, title="Step", description="Mask this many at a time. More spares the cache.")
    ] = 1

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        results = [index for index, part in enumerate(parts) if part.block.kind is Kind.TOOL_RESULT]
        old = set(results[: max(0, len(results) - self.keep) // self.step * self.step])
        return [part.replace_if_shorter(STUB) if index in old else part for index, part in enumerate(parts)]
