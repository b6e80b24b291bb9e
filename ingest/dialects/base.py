"""What every dialect shares: its interface, and the cutting of a request into blocks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Protocol

from msgspec import Struct

from ingest.dialects import passages
from ingest.errors import Refusal
from ingest.jsonio import Json, JsonObject, as_text, dump_bytes, dumps, loads, parse_embedded
from ingest.model import Block, Kind, Media, Native, ProviderEdit, Role, Seam, Usage, make_block

Blocks = tuple[Block, ...]
ROLES = {
    **dict.fromkeys(("system", "developer"), Role.SYSTEM),
    **dict.fromkeys(("user", "human", "customer"), Role.USER),
    # smolagents calls the two halves of a step `tool-call` and `tool-response`, and Llama calls a tool `ipython`.
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "chatbot", "agent", "tool-call"), Role.ASSISTANT),
    **dict.fromkeys(("tool", "function", "tool-response", "tool_result", "observation", "ipython"), Role.TOOL),
}
HELD_BY_PROVIDER = (
    "This request refers to turns or a prompt that the provider keeps, and the log does not hold them all. "
    "Load the earlier calls too, or send the whole input."
)
COMPACTION = "compaction"
"""Names the block in which a provider hands back its summary of all that came before."""
UNKNOWN = "unknown "
"""Starts the name of a block whose role or type no reader knows."""
_TEXT_TYPES = ("", "text", "input_text", "output_text", "summary_text")
# These parts and items record the provider's own work, so their JSON is the right reading.
_PROVIDER_WORK = re.compile(
    r".*(_call|_output|tool_use|tool_result|tool_call_response|_reference)|(mcp|tool|compaction|container)(_.*)?"
    r"|fallback|additional_tools|configuration_update|agent_message|encrypted_content|program|non_standard|"
)
_OPAQUE_LENGTH = 200
_LARGEST_REMEMBERED = 200_000


class Request(Struct, frozen=True):
    blocks: Blocks
    params: JsonObject
    gap: str | None = None
    continues: str | None = None


class Reply(Struct, frozen=True):
    blocks: Blocks = ()
    usage: Usage = Usage()
    model: str | None = None
    id: str | None = None
    finish_reason: str | None = None
    edits: tuple[ProviderEdit, ...] = ()


class Content(Struct, frozen=True):
    """What one part says, before it has a place in a request."""

    kind: Kind
    text: str = ""
    name: str | None = None
    call_id: str | None = None
    error: bool = False
    media: tuple[Media, ...] = ()


class Dialect(Protocol):
    """A provider's request shape. Each is a module in this package."""

    NAME: str

    def read_request(self, body: JsonObject) -> Request: ...
    def read_response(self, body: JsonObject) -> Reply: ...
    def read_message(self, message: Json) -> Blocks: ...
    def write(self, block: Block) -> Native | None:
        """Write a block in this dialect's JSON; None if the dialect has no form for it."""


def cache_by_json(read: Callable[[Json], Blocks]) -> Callable[[Json], Blocks]:
    """Cache a reader by its argument's JSON, since a request log repeats every earlier message on every line."""

    @lru_cache(maxsize=4096)
    def read_text(text: bytes) -> Blocks:
        return read(loads(text))

    def read_value(message: Json) -> Blocks:
        text = dump_bytes(message)
        return read_text(text) if len(text) <= _LARGEST_REMEMBERED else read(message)

    return read_value


def read_role(message: Json, default: Role | None = None) -> Role:
    if not isinstance(message, dict):
        raise Refusal(f"a message must be an object, not {dumps(message)[:40]}")
    if not message.get("role") and default is None:
        raise Refusal("a message has no role")
    role = ROLES.get(str(message["role"]).strip().lower()) if message.get("role") else default
    if role is None:
        raise Refusal(f"the role {dumps(message['role'])[:40]} is unknown; use system, user, assistant or tool")
    return role


def read_type(part: JsonObject) -> str:
    """Return a part's type in one spelling, whatever its letter case, hyphens and stray spaces."""
    named = part.get("type") or part.get("part_kind") or part.get("block_type") or ""
    return str(named).strip().lower().replace("-", "_")


def find_pointer(settings: JsonObject) -> str | None:
    """Return the id of the response, conversation or thread at the provider that a request carries on."""
    match settings:
        case {"previous_response_id": str(found)} | {"thread": {"previous_message_id": str(found)}} if found:
            return found
        case {"conversation": str(found) | {"id": str(found)}} if found.startswith("conv"):
            return found
    return None


def require_list(value: Json, what: str) -> list[Json]:
    if value is not None and not isinstance(value, list):
        raise Refusal(f"`{what}` must be a list, not {dumps(value)[:40]}")
    return value or []


def get_list(holder: JsonObject, key: str) -> list[Json]:
    return require_list(holder.get(key), key)


def omit_keys(source: JsonObject, *keys: str) -> JsonObject:
    """Copy an object without the keys that have become blocks. An empty value makes no block, so it stays."""
    return {key: value for key, value in source.items() if key not in keys or not value}


def make_message(role: Role, parts: Iterable[tuple[Content, Native | None]]) -> Blocks:
    """Make the blocks of one message, with retrieved passages cut out of its prompts."""
    blocks: list[Block] = []
    for content, native in parts:
        made = make_block(
            content.kind,
            Role.TOOL if content.kind is Kind.TOOL_RESULT else role,
            content.text,
            name=content.name,
            call_id=content.call_id,
            error=content.error,
            media=content.media,
            seam=Seam.PART if blocks else Seam.MESSAGE,
            native=native,
        )
        blocks += passages.split(made)
    return tuple(blocks)


def make_plain(role: Role, contents: Iterable[Content]) -> Blocks:
    """Make the blocks of a message from a log that holds no provider's JSON."""
    return make_message(role, ((content, None) for content in contents))


def make_single(role: Role, content: Content, native: Native) -> Blocks:
    return make_message(role, [(content, native)])


def read_each(read: Callable[[Json], Blocks], items: Sequence[Json]) -> Blocks:
    return tuple(chain.from_iterable(map(read, items)))


def read_schemas(read: Callable[[Json], Content], tools: Json, dialect: str, slot: str = "tools[]") -> Blocks:
    """Make one block of each tool in a request's list."""
    listed = require_list(tools, slot.removesuffix("[]"))
    return read_each(lambda tool: make_single(Role.SYSTEM, read(tool), Native(dialect, slot, tool)), listed)


def make_schema(name: Json, description: Json, parameters: Json) -> Content:
    """Make a schema's content, which has the same text in every dialect."""
    schema = {"name": name, "description": description, "parameters": parameters}
    return Content(Kind.TOOL_SCHEMA, dumps({k: v for k, v in schema.items() if v is not None}), as_text(name))


def make_built_in_tool(tool: JsonObject) -> Content:
    """Make the content of a tool that the provider defines, and whose real schema the request does not show."""
    return Content(Kind.TOOL_SCHEMA, dumps(tool), as_text(tool.get("name") or tool.get("type") or next(iter(tool), "")))


def read_function(schema: Block) -> JsonObject | None:
    """Read a schema's name, description and parameters; None for a provider's built-in tool."""
    function: JsonObject = parse_embedded(schema.text) or {}
    return function if "name" in function and function.keys() <= {"name", "description", "parameters"} else None


def read_arguments(call: Block) -> JsonObject:
    """Read a call's arguments as an object, wrapping free-form input in one."""
    value = parse_embedded(call.text)
    return value if isinstance(value, dict) else {"input": call.text} if call.text.strip() else {}


def make_result(parts: Iterable[Content], call_id: Json, name: Json = None, *, error: bool = False) -> Content:
    contents = list(parts)
    text = "\n".join(content.text for content in contents if content.text)
    media = tuple(item for content in contents for item in content.media)
    return Content(Kind.TOOL_RESULT, text, name, call_id, error, media)


def read_unknown(part: Json, kind: Kind = Kind.OTHER) -> Content:
    """Read a part that its dialect has no rule for: as text if it is text, else as JSON without encoded payloads."""
    part_type = read_type(part) if isinstance(part, dict) else ""
    if part_type in _TEXT_TYPES and isinstance(part, dict) and isinstance(part.get("text"), str):
        return Content(Kind.TEXT, part["text"])
    name = None if _PROVIDER_WORK.fullmatch(part_type) else f"{UNKNOWN}part type {part_type}"
    return Content(kind, as_text(_hide_payloads(part)), name)


def describe_unknown(blocks: Iterable[Block]) -> str | None:
    """Write the notice for blocks whose role or type no reader knows; None if there are none."""
    names = {block.name[:60] for block in blocks if block.kind is Kind.OTHER and block.name}
    found = sorted(name for name in names if name.startswith(UNKNOWN))[:5]
    return f"counted as plain data, and not searched for facts: {', '.join(found)}" if found else None


def _hide_payloads(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _hide_payloads(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide_payloads(item) for item in value]
    opaque = isinstance(value, str) and len(value) > _OPAQUE_LENGTH and value.isascii() and " " not in value
    return "…" if opaque else value
