"""Makes whatever the trims left into a conversation that its provider accepts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from bloatscope.replay.scene import Piece, note
from ingest.dialects import bedrock, gemini, openai_chat, openai_responses
from ingest.jsonio import Json
from ingest.model import Kind, Role, Seam, revised

_SIGNATURES = ("thoughtSignature", "thought_signature", "extra_content")
_EARLIER_TURNS = "[Earlier turns were removed.]"
_LAST_TURN = "[This message was removed.]"


def whole_pairs(pieces: Sequence[Piece]) -> list[Piece]:
    """Without the calls whose result went, and the reverse."""
    halves = Counter(piece.pair for piece in pieces)
    return [piece for piece in pieces if piece.pair is None or halves[piece.pair] == 2]


def mended(before: Sequence[Piece], after: Sequence[Piece], dialect: str) -> list[Piece]:
    """`after` is what is left of `before`."""
    pieces = _without_leftovers(before, whole_pairs(after))
    pieces = _rebound(before, pieces, dialect)
    pieces = _framed(before, _results_after_calls(pieces))
    if dialect == bedrock.NAME:
        pieces = _with_a_tool(before, pieces)
    return _sewn(pieces, dialect)


def _replies(pieces: Sequence[Piece]) -> list[list[Piece]]:
    groups = groupby(pieces, key=lambda piece: piece.block.role is Role.ASSISTANT)
    return [list(group) for from_model, group in groups if from_model]


def _is_aside(piece: Piece) -> bool:
    """Reasoning and cache markers mean nothing without what they stand beside."""
    return piece.block.kind is Kind.REASONING or (piece.block.kind is Kind.OTHER and not piece.block.text)


def _without_leftovers(before: Sequence[Piece], pieces: list[Piece]) -> list[Piece]:
    kept = {piece.position for piece in pieces if not _is_aside(piece)}
    groups = [list(group) for _, group in groupby(before, key=_beside)]
    alone = {
        piece.position
        for group in groups
        if not all(map(_is_aside, group)) and not any(piece.position in kept for piece in group)
        for piece in group
    }
    return [piece for piece in pieces if piece.position is None or piece.position not in alone]


def _beside(piece: Piece) -> object:
    native = piece.block.native
    if piece.block.role is Role.ASSISTANT:
        return Role.ASSISTANT
    return native.slot if native and piece.block.role is Role.SYSTEM else piece.message


def _rebound(before: Sequence[Piece], pieces: list[Piece], dialect: str) -> list[Piece]:
    """Where part of a reply went, what bound its parts together is moved or undone."""
    now = {piece.position: piece for piece in pieces if piece.position is not None}
    for reply in _replies(before):
        left = [now[piece.position] for piece in reply if piece.position in now]
        if len(left) == len(reply) and not any(piece.changed for piece in left):
            continue
        if dialect == openai_responses.NAME:
            # An item with an id is only taken together with the reasoning that led to it.
            for piece in left:
                if piece.block.kind in (Kind.REASONING, Kind.OTHER):
                    del now[piece.position or 0]
                else:
                    now[piece.position or 0] = _without_id(piece)
        elif first := next((piece for piece in left if piece.block.kind is Kind.TOOL_CALL), None):
            # Gemini signs the first call of a reply, and wants the signature back there.
            signed = next(piece for piece in reply if piece.block.kind is Kind.TOOL_CALL)
            now[first.position or 0] = _with_signature(first, signed)
    return [
        now.get(piece.position, piece) if piece.position is not None else piece
        for piece in pieces
        if piece.position is None or piece.position in now
    ]


def _without_id(piece: Piece) -> Piece:
    def anonymous(value: Json) -> Json:
        return {key: item for key, item in value.items() if key != "id"} if isinstance(value, dict) else value

    if not (native := piece.block.native):
        return piece
    native = replace(native, part=anonymous(native.part), frame=anonymous(native.frame))
    return replace(piece, block=revised(piece.block, native=native))


def _with_signature(piece: Piece, signed: Piece) -> Piece:
    native, source = piece.block.native, signed.block.native
    if not (native and source and (found := {key: source.part[key] for key in _SIGNATURES if key in source.part})):
        return piece
    return replace(piece, block=revised(piece.block, native=replace(native, part=native.part | found)))


def _results_after_calls(pieces: list[Piece]) -> list[Piece]:
    reply_of = {piece.pair: number for number, reply in enumerate(_replies(pieces)) for piece in reply}
    results: dict[int, list[Piece]] = defaultdict(list)
    for piece in pieces:
        if piece.block.kind is Kind.TOOL_RESULT and piece.pair is not None:
            results[reply_of[piece.pair]].append(piece)
    ordered: list[Piece] = []
    number = 0
    for from_model, group in groupby(pieces, key=lambda piece: piece.block.role is Role.ASSISTANT):
        if from_model:
            ordered += [*group, *results[number]]
            number += 1
        else:
            ordered += [piece for piece in group if piece.pair is None]
    return ordered


def _framed(before: Sequence[Piece], pieces: list[Piece]) -> list[Piece]:
    """A conversation opens and closes with the user's side, if the recorded one did."""
    recorded = [piece.block.role for piece in before if piece.is_turn]
    turns = [index for index, piece in enumerate(pieces) if piece.is_turn]
    if not recorded:
        return pieces
    if not turns or (pieces[turns[-1]].block.role is Role.ASSISTANT and recorded[-1] is not Role.ASSISTANT):
        pieces = [*pieces, note(_LAST_TURN)]
    if turns and pieces[turns[0]].block.role is Role.ASSISTANT and recorded[0] is not Role.ASSISTANT:
        pieces = [*pieces[: turns[0]], note(_EARLIER_TURNS), *pieces[turns[0] :]]
    return pieces


def _with_a_tool(before: Sequence[Piece], pieces: list[Piece]) -> list[Piece]:
    """Bedrock rejects tool turns in a request that offers no tool."""
    kinds = {piece.block.kind for piece in pieces}
    if Kind.TOOL_SCHEMA in kinds or Kind.TOOL_CALL not in kinds:
        return pieces
    called = {piece.block.name for piece in pieces if piece.block.kind is Kind.TOOL_CALL}
    schemas = [piece for piece in before if piece.block.kind is Kind.TOOL_SCHEMA]
    return [*sorted(schemas, key=lambda piece: piece.block.name not in called)[:1], *pieces]


def _sewn(pieces: list[Piece], dialect: str) -> list[Piece]:
    """Each piece attached to the one that now stands before it."""
    sewn: list[Piece] = []
    for piece in pieces:
        item, previous = piece.block, sewn[-1] if sewn else None
        seam, native = item.seam, item.native
        if previous is None or piece.message is None or previous.message != piece.message:
            seam = Seam.PART if previous and _must_join(previous, piece, dialect) else Seam.MESSAGE
            if previous and seam is Seam.PART and dialect == openai_chat.NAME and native:
                frame = previous.block.native.frame if previous.block.native else {"role": "assistant"}
                native = replace(native, frame=frame)
        changed = (seam, native) != (item.seam, item.native)
        sewn.append(replace(piece, block=revised(item, seam=seam, native=native)) if changed else piece)
    return sewn


def _must_join(previous: Piece, piece: Piece, dialect: str) -> bool:
    if not (previous.is_turn and piece.is_turn):
        return False
    first, second = previous.block, piece.block
    if dialect == bedrock.NAME:
        return (first.role is Role.ASSISTANT) == (second.role is Role.ASSISTANT)
    if dialect == gemini.NAME:
        return first.role is second.role and first.role is not Role.USER
    return dialect == openai_chat.NAME and first.kind is Kind.TOOL_CALL and second.role is Role.ASSISTANT
