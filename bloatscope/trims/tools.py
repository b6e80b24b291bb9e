"""Narrows the tools on offer without breaking the provider's own tool search."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bloatscope.trims.parameters import list_chosen_tools
from bloatscope.trims.parts import Part
from ingest.dialects.tools import is_deferred
from ingest.jsonio import JsonObject, dumps
from ingest.model import Block, Kind


def list_loaded_tools(parts: Sequence[Part]) -> list[Block]:
    """List the schemas that the model reads from the start."""
    schemas = (part.block for part in parts if part.block.kind is Kind.TOOL_SCHEMA)
    return [schema for schema in schemas if not is_deferred(schema) and not _is_search(schema)]


def keep_tools(parts: Sequence[Part], params: JsonObject, is_wanted: Callable[[str], bool]) -> list[Part]:
    """Drop the tools that are not wanted, unless the request depends on them.

    Deferred tools always stay, since they take no room until they are loaded, and so does the search for them.
    """
    schemas = [part.block for part in parts if part.block.kind is Kind.TOOL_SCHEMA]
    referring = [part for part in parts if part.is_turn and '"tool_reference"' in part.block.text]
    needed = {*list_chosen_tools(params), *(part.tool for part in referring)}
    has_deferred, has_search = any(map(is_deferred, schemas)), any(map(_is_search, schemas))

    def stays(schema: Block) -> bool:
        name = schema.name or ""
        if is_wanted(name) or name in needed or any(dumps(name) in part.block.text for part in referring):
            return True
        # Without the provider's search, one of the caller's own tools finds the deferred ones.
        finds = _is_search(schema) if has_search else "search" in name.lower()
        return is_deferred(schema) or (has_deferred and finds)

    kept = [part for part in parts if part.block.kind is not Kind.TOOL_SCHEMA or stays(part.block)]
    # Providers reject a request whose tools are all deferred.
    all_deferred = all(is_deferred(part.block) for part in kept if part.block.kind is Kind.TOOL_SCHEMA)
    return list(parts) if has_deferred and all_deferred else kept


def _is_search(schema: Block) -> bool:
    tool = schema.native and schema.native.part
    return isinstance(tool, dict) and str(tool.get("type")).startswith("tool_search")
