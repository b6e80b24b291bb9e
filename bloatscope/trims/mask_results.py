"""Stubs all but the latest tool results."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import PendingPrompts, Trim, replace_if_shorter
from bloatscope.trims.context import CallContext, Part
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

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        results = [index for index, piece in enumerate(pieces) if piece.block.kind is Kind.TOOL_RESULT]
        old = set(results[: max(0, len(results) - self.keep) // self.step * self.step])
        return [replace_if_shorter(scene, piece, STUB) if index in old else piece for index, piece in enumerate(pieces)]
