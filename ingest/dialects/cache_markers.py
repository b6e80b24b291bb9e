"""Finds where a request asks the provider to cache its input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ingest.jsonio import Json, JsonObject
from ingest.model import Block, Call

_KEYS = ("cache_control", "cachePoint")


def find_cache_markers(call: Call, blocks: Iterable[Block]) -> Iterator[JsonObject]:
    """Yield each marker of a request. One that is kept for an hour has a `ttl` of `1h`."""
    holders: list[Json] = [call.params]
    for native in filter(None, (block.native for block in blocks)):
        holders += (native.part, native.frame)
        if isinstance(native.part, dict) and isinstance(native.part.get("content"), list):
            holders += native.part["content"]
    found = (holder.get(key) for holder in holders if isinstance(holder, dict) for key in _KEYS)
    return (marker for marker in found if isinstance(marker, dict))
