"""What must change in a recorded input before either side can be sent. Both sides start from the result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from bloatscope.text.output_schema import json_schema
from bloatscope.text.wording import counted
from bloatscope.trims.context import CallContext, Caution, Part, note
from ingest.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from ingest.dialects.assemble import written
from ingest.dialects.base import arguments_of, function_of
from ingest.jsonio import dumps, embedded
from ingest.model import Block, Kind, Role, block, revised

DIALECT_NAMES = {
    openai_chat.NAME: "OpenAI Chat",
    openai_responses.NAME: "OpenAI Responses",
    anthropic.NAME: "Anthropic Messages",
    gemini.NAME: "Gemini",
    bedrock.NAME: "Bedrock Converse",
}
# Built-in tools that the caller runs. The provider would run any other itself.
_CALLER_RUNS = re.compile(r"custom|namespace|function|bash|text_editor|computer|memory|local_shell|apply_patch")
_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_NO_RESULT = "[no result was recorded]"


def baseline(scene: CallContext, dialect: str) -> tuple[list[Part], list[Caution]]:
    cautions: list[Caution] = []
    pieces = _without_hosted_tools(scene.pieces, cautions)
    pieces = _paired(scene, pieces, cautions)
    pieces = _sayable([_addressed(piece) for piece in pieces], dialect, cautions)
    if dialect == anthropic.NAME != scene.call.dialect:
        pieces = _led_by_user(pieces)
    return _identified(pieces, dialect), cautions


def is_signed_thinking(item: Block) -> bool:
    """Claude's, which is bound to everything before it."""
    native = item.native
    return item.kind is Kind.REASONING and native is not None and native.dialect in (anthropic.NAME, bedrock.NAME)


def _without_hosted_tools(pieces: Sequence[Part], cautions: list[Caution]) -> list[Part]:
    hosted = {piece.position: piece.block.name for piece in pieces if _is_hosted(piece.block)}
    if hosted:
        names = ", ".join(map(str, hosted.values()))
        detail = f"The provider would run {names} itself. A replay never runs tools, so both sides go without."
        cautions.append(Caution("hosted-tools", detail))
    return [piece for piece in pieces if piece.position not in hosted]


def _is_hosted(item: Block) -> bool:
    if item.kind is not Kind.TOOL_SCHEMA or function_of(item):
        return False
    tool = embedded(item.text)
    return not (isinstance(tool, dict) and _CALLER_RUNS.match(str(tool.get("type"))))


def _paired(scene: CallContext, pieces: Sequence[Part], cautions: list[Caution]) -> list[Part]:
    # The calls that these results answer are with the provider.
    continued = bool(scene.call.params.get("previous_response_id"))
    mended, orphans = [], 0
    for index, piece in enumerate(pieces):
        item = piece.block
        if piece.pair is not None or not (item.kind is Kind.TOOL_CALL or item.role is Role.TOOL):
            mended.append(piece)
        elif item.kind is Kind.TOOL_CALL:
            stub = block(Kind.TOOL_RESULT, Role.TOOL, _NO_RESULT, name=item.name, call_id=item.call_id)
            mended += [replace(piece, pair=-index - 1), Part(stub, pair=-index - 1, changed=True)]
            orphans += 1
        elif continued and item.native and item.native.dialect == openai_responses.NAME:
            mended.append(piece)
        else:
            text = block(Kind.TEXT, Role.USER, f"[Tool result] {item.text}")
            mended.append(Part(text, piece.position, changed=True))
            orphans += 1
    if orphans:
        detail = (
            f"The input has {counted(orphans, 'tool message')} with no partner, which providers reject. On both "
            "sides, a lone result is sent as plain text and a lone call gets a stub result."
        )
        cautions.append(Caution("unpaired", detail))
    return mended


def _is_foreign(item: Block, dialect: str) -> bool:
    return item.native is None or item.native.dialect != dialect


def _addressed(piece: Part) -> Part:
    """Some logs drop the `tool_call_id` that providers require. Such a result is written afresh, and so gets one."""
    part = piece.block.native and piece.block.native.part
    if isinstance(part, dict) and part.get("role") == "tool" and not part.get("tool_call_id"):
        return replace(piece, block=revised(piece.block, native=None))
    return piece


def _sayable(pieces: Sequence[Part], dialect: str, cautions: list[Caution]) -> list[Part]:
    kept, lost = [], 0
    for piece in pieces:
        item = piece.block
        if not _is_foreign(item, dialect):
            kept.append(piece)
            continue
        if item.role is Role.TOOL and piece.pair is None:
            piece = Part(block(Kind.TEXT, Role.USER, f"[Tool result] {item.text}"), piece.position, changed=True)
        elif item.media:
            piece = piece.saying(f"{item.text}\n[{item.media[0].type} left out]".lstrip())
        elif item.kind in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA) and item.native and item.native.dialect == gemini.NAME:
            piece = replace(piece, block=revised(item, text=dumps(json_schema(embedded(item.text)))))
        elif item.kind is Kind.TOOL_CALL and not isinstance(embedded(item.text), dict):
            # Servers parse the arguments, so a free-form tool's input goes inside an object.
            piece = replace(piece, block=revised(item, text=dumps(arguments_of(item))))
        sayable = written(piece.block, dialect) is not None
        lost += bool(item.media or (item.text.strip() and not sayable))
        if sayable:
            kept.append(piece)
    if lost:
        detail = (
            f"{counted(lost, 'block')} (reasoning, images, files or built-in tools) cannot be rebuilt as "
            f"{DIALECT_NAMES[dialect]}, so both sides go without."
        )
        cautions.append(Caution("left-out", detail))
    return kept


def _led_by_user(pieces: list[Part]) -> list[Part]:
    """Other providers take a conversation that opens or closes with the model's turn. Claude may not."""
    turns = [index for index, piece in enumerate(pieces) if piece.is_turn]
    if not turns or pieces[turns[-1]].block.role is Role.ASSISTANT:
        pieces = [*pieces, note("Continue.")]
    if turns and pieces[turns[0]].block.role is Role.ASSISTANT:
        pieces = [*pieces[: turns[0]], note("Begin."), *pieces[turns[0] :]]
    return pieces


def _identified(pieces: Sequence[Part], dialect: str) -> list[Part]:
    """Calls that are written afresh get an id that any provider takes: present, plain and not repeated."""
    foreign = {piece.pair for piece in pieces if piece.pair is not None and _is_foreign(piece.block, dialect)}
    taken = {piece.block.call_id for piece in pieces}
    fresh = (name for number in count(1) if (name := f"call{number:05}") not in taken)
    calls: dict[int | None, tuple[str, str]] = {}
    seen: set[str] = set()
    named = []
    for piece in pieces:
        item = piece.block
        if item.kind is Kind.TOOL_CALL and piece.pair is not None:
            call_id = item.call_id or ""
            if piece.pair in foreign:
                call_id = call_id if _PORTABLE_ID.fullmatch(call_id) and call_id not in seen else next(fresh)
                calls[piece.pair] = (item.name or "tool", call_id)
            seen.add(call_id)
        if piece.pair in calls and (item.name, item.call_id) != calls[piece.pair]:
            name, call_id = calls[piece.pair]
            piece = replace(piece, block=revised(item, name=name, call_id=call_id, native=None))
        named.append(piece)
    return named
