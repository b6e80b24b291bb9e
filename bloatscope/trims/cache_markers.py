"""Asks Claude to cache the input, which it does only on request."""

from __future__ import annotations

from msgspec.structs import replace

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.markers import caches_on_request, is_cache_point, mark_part, read_marker
from bloatscope.trims.parts import Part, find_call_ends
from ingest.dialects import bedrock
from ingest.model import Kind, Role, Seam, make_block

_MARKER = {"cache_control": {"type": "ephemeral"}}
# No model caches fewer than 512 tokens.
_SHORTEST = 2000


class CacheMarkers(Trim, frozen=True):
    NAME = "cache-markers"
    TITLE = "Add cache markers"
    SUMMARY = "Asks Claude to cache the instructions and the conversation, unless the request already does."

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        call, marked = history.call, list(parts)
        # A log may leave the markers out, though its usage shows that they were sent.
        is_cached = call.params.get("cache_control") or any(earlier.usage.cached for earlier in history.run.calls)
        if is_cached or not caches_on_request(call):
            return marked
        # Writing to the cache costs extra, which a single question would never earn back.
        goes_on = any(part.block.kind is Kind.TOOL_SCHEMA or part.block.role is Role.ASSISTANT for part in parts)
        if not goes_on or any(read_marker(part.block) or is_cache_point(part.block) for part in parts):
            return marked
        # The provider looks only a short way back from a marker, so the end of the last call gets one too.
        first_turn = next((index for index, part in enumerate(parts) if part.is_turn), 0)
        for end in sorted({first_turn, *find_call_ends(parts)[-2:]}, reverse=True):
            last = parts[end - 1]
            if sum(len(part.block.text) for part in parts[:end]) < _SHORTEST or last.block.kind is Kind.TOOL_SCHEMA:
                continue
            if call.dialect != bedrock.NAME:
                mark_part(marked, end - 1, _MARKER)
            elif (native := last.block.native) and native.slot.endswith(("content[]", "system[]")):
                point = replace(native, part={"cachePoint": {"type": "default"}})
                made = make_block(Kind.OTHER, last.block.role, "", seam=Seam.PART, native=point)
                marked.insert(end, Part(made, message=last.message, changed=True))
        return marked
