"""What must change in a recorded input before either side can be sent. Both sides start from the result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from bloatscope.replay.hosted_tools import drop_hosted_tools
from bloatscope.text.output_schema import convert_to_json_schema
from bloatscope.text.wording import format_count
from bloatscope.trims.context import CallContext, Caution
from bloatscope.trims.parameters import PROVIDER_STATE
from bloatscope.trims.parts import Part
from bloatscope.trims.repair import frame_with_user, repair
from ingest.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from ingest.dialects.assemble import write_block
from ingest.dialects.base import read_arguments
from ingest.jsonio import dumps, parse_embedded
from ingest.model import Block, Kind, Role, make_block, revise

DIALECT_NAMES = {
    openai_chat.NAME: "OpenAI Chat",
    openai_responses.NAME: "OpenAI Responses",
    anthropic.NAME: "Anthropic Messages",
    gemini.NAME: "Gemini",
    bedrock.NAME: "Bedrock Converse",
}
_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_HOSTED_SETTINGS = ("mcp_servers", "web_search_options", "plugins", "search_parameters", "data_sources")
_NO_RESULT = "[no result was recorded]"


def make_baseline(context: CallContext, dialect: str) -> tuple[list[Part], list[Caution]]:
    cautions: list[Caution] = []
    parts = _drop_hosted(context, cautions)
    parts = _pair_orphans(parts, cautions)
    parts = _translate([_restore_call_id(part) for part in parts], dialect, cautions)
    if dialect == openai_responses.NAME:
        parts = _drop_stored_reasoning(parts, cautions)
    if dialect in (anthropic.NAME, gemini.NAME) and dialect != context.call.dialect:
        # Other providers take a conversation that opens or closes with the model's turn. Claude and Gemini may not.
        parts = frame_with_user(parts, "Begin.", "Continue.")
    return _assign_ids(parts, dialect), cautions


def _drop_hosted(context: CallContext, cautions: list[Caution]) -> list[Part]:
    parts, names = drop_hosted_tools(context.parts)
    names += [key for key in _HOSTED_SETTINGS if context.call.params.get(key) not in (None, False, [])]
    if names:
        listed = ", ".join(dict.fromkeys(names))
        detail = f"The provider would run {listed} itself. A replay never runs tools, so both sides go without."
        cautions.append(Caution("hosted-tools", detail))
    if pointers := [key for key in PROVIDER_STATE if context.call.params.get(key)]:
        detail = (
            f"The recorded {', '.join(pointers)} points at input that the provider keeps. That could hold tools "
            "which the provider runs, so both sides go without."
        )
        cautions.append(Caution("provider-state", detail))
    return parts


def _drop_stored_reasoning(parts: list[Part], cautions: list[Caution]) -> list[Part]:
    """Without its encrypted content, a reasoning item is only a pointer into the store of one OpenAI project."""

    def is_stored(item: Block) -> bool:
        sent = item.native.part if item.native and item.kind is Kind.REASONING else None
        return isinstance(sent, dict) and not sent.get("encrypted_content")

    kept = [part for part in parts if not is_stored(part.block)]
    if not (lost := len(parts) - len(kept)):
        return parts
    detail = f"The log lacks the encrypted content of {format_count(lost, 'reasoning item')}, so both sides go without."
    cautions.append(Caution("left-out", detail))
    return repair(parts, kept, openai_responses.NAME)


def _pair_orphans(parts: Sequence[Part], cautions: list[Caution]) -> list[Part]:
    mended, orphans = [], 0
    for index, part in enumerate(parts):
        item = part.block
        if part.pair is not None or not (item.kind is Kind.TOOL_CALL or item.role is Role.TOOL):
            mended.append(part)
        elif item.kind is Kind.TOOL_CALL:
            stub = make_block(Kind.TOOL_RESULT, Role.TOOL, _NO_RESULT, name=item.name, call_id=item.call_id)
            mended += [replace(part, pair=-index - 1), Part(stub, pair=-index - 1, changed=True)]
            orphans += 1
        else:
            text = make_block(Kind.TEXT, Role.USER, f"[Tool result] {item.text}")
            mended.append(Part(text, part.position, changed=True))
            orphans += 1
    if orphans:
        detail = (
            f"The input has {format_count(orphans, 'tool message')} with no partner, which providers reject. On both "
            "sides, a lone result is sent as plain text and a lone call gets a stub result."
        )
        cautions.append(Caution("unpaired", detail))
    return mended


def _is_foreign(item: Block, dialect: str) -> bool:
    return item.native is None or item.native.dialect != dialect


def _restore_call_id(part: Part) -> Part:
    """Some logs drop the `tool_call_id` that providers require. Such a result is written afresh, and so gets one."""
    sent = part.block.native and part.block.native.part
    if isinstance(sent, dict) and sent.get("role") == "tool" and not sent.get("tool_call_id"):
        return replace(part, block=revise(part.block, native=None))
    return part


def _translate(parts: Sequence[Part], dialect: str, cautions: list[Caution]) -> list[Part]:
    """Rewrite the parts that another dialect recorded, and drop those that this one cannot hold."""
    kept, lost = [], 0
    for part in parts:
        item = part.block
        if not _is_foreign(item, dialect):
            kept.append(part)
            continue
        if item.media:
            part = part.with_text(f"{item.text}\n[{item.media[0].type} left out]".lstrip())
        elif item.kind in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA) and item.native and item.native.dialect == gemini.NAME:
            part = replace(part, block=revise(item, text=dumps(convert_to_json_schema(parse_embedded(item.text)))))
        elif item.kind is Kind.TOOL_CALL and not isinstance(parse_embedded(item.text), dict):
            # Servers parse the arguments, so a free-form tool's input goes inside an object.
            part = replace(part, block=revise(item, text=dumps(read_arguments(item))))
        sayable = write_block(part.block, dialect) is not None
        lost += bool(item.media or (item.text.strip() and not sayable))
        if sayable:
            kept.append(part)
    if lost:
        detail = (
            f"{format_count(lost, 'block')} (reasoning, images, files or built-in tools) cannot be rebuilt as "
            f"{DIALECT_NAMES[dialect]}, so both sides go without."
        )
        cautions.append(Caution("left-out", detail))
    return kept


def _assign_ids(parts: Sequence[Part], dialect: str) -> list[Part]:
    """Calls that are written afresh get an id that any provider takes: present, plain and not repeated."""
    foreign = {part.pair for part in parts if part.pair is not None and _is_foreign(part.block, dialect)}
    taken = {part.block.call_id for part in parts}
    fresh = (name for number in count(1) if (name := f"call{number:05}") not in taken)
    calls: dict[int | None, tuple[str, str]] = {}
    seen: set[str] = set()
    named = []
    for part in parts:
        item = part.block
        if item.kind is Kind.TOOL_CALL and part.pair is not None:
            call_id = item.call_id or ""
            if part.pair in foreign:
                call_id = call_id if _PORTABLE_ID.fullmatch(call_id) and call_id not in seen else next(fresh)
                calls[part.pair] = (item.name or "tool", call_id)
            seen.add(call_id)
        if part.pair in calls and (item.name, item.call_id) != calls[part.pair]:
            name, call_id = calls[part.pair]
            part = replace(part, block=revise(item, name=name, call_id=call_id, native=None))
        named.append(part)
    return named
