"""Points at a stretch of a block's text."""

from __future__ import annotations

from msgspec import Struct


class Mark(Struct, frozen=True, array_like=True):
    """A stretch of a block's text, in characters; the whole block if `end` is None."""

    position: int
    start: int = 0
    end: int | None = None

    def overlaps(self, other: Mark) -> bool:
        apart = (self.end is not None and self.end <= other.start) or (
            other.end is not None and other.end <= self.start
        )
        return self.position == other.position and not apart
