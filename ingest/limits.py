"""Bounds on input, each far above real use. docs/limits.md states them."""

from __future__ import annotations

from ingest.errors import Unreadable

MB = 1 << 20
RECORD_BYTES = 256 * MB
"""One line, one item of a top-level array, or one JSON document."""
NESTING = 200
EXPANSION_RATIO = 500
FREE_EXPANSION_BYTES = 256 * MB
"""Up to this size, any ratio is fine."""
ARCHIVE_MEMBERS = 200_000
ARCHIVE_DEPTH = 3
OTLP_BODY_BYTES = 64 * MB
"""One live request, before and after decompression."""
LISTED_PROBLEMS = 1000
"""For one file."""

TOO_LARGE = f"the record is larger than the limit of {RECORD_BYTES // MB} MB"
TOO_DEEP = f"nested more deeply than the limit of {NESTING} levels"


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, packed * EXPANSION_RATIO):
        raise Unreadable(
            f"it expands to more than the limit of {EXPANSION_RATIO} times its size; if you trust it, unpack it first"
        )
