"""Makes whatever the trims left into a conversation that its provider accepts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from bloatscope.trims.context import Part, note
from ingest.dialects import bedrock, gemini, openai_chat, openai_responses
from ingest.jsonio import Json
from ingest.model import Kind, Role, Seam, revised

_SIGNATURES = ("thoughtSignature", "thought_signature", "extra_content")
_EARLIER_TURNS = "[Earlier turns were removed.]"
_LAST_TURN = "[This message was removed.]"


def whole_pairs(pieces: Sequence[Part]) -> list[Part]:
    """Without the calls whose result went, and the reverse."""
    halves = Counter(piece.pair for piece in pieces)
    return [piece for piece in pieces if piece.pair is None or halves[piece.pair] == 2]


def mended(before: Sequence[Part], after: Sequence[Part], dialect: str) -> list[Part]:
    """`after` is what is left of `before`."""
    pieces = _without_leftovers(before, whole_pairs(after))
    pieces = _unbound(before, pieces) if dialect == openai_responses.NAME else _signed(before, pieces)
    pieces = _framed(before, _results_after_calls(pieces))
    if dialect == bedrock.NAME:
        pieces = _with_a_tool(before, pieces)
    return _sewn(pieces, dialect)


def _replies(pieces: Sequence[Part]) -> list[list[Part]]:
    groups = groupby(pieces, key=lambda piece: piece.block.role is Role.ASSISTANT)
    return [list(group) for from_model, group in groups if from_model]


def _is_aside(piece: Part) -> bool:
    """Reasoning and cache markers mean nothing without what they stand beside."""
    return piece.block.kind is Kind.REASONING or (piece.block.kind is Kind.OTHER and not piece.block.text)


def _without_leftovers(before: Sequence[Part], pieces: list[Part]) -> list[Part]:
    kept = {piece.position for piece in pieces if not _is_aside(piece)}
    groups = [list(group) for _, group in groupby(before, key=_beside)]
    alone = {
        piece.position
        for group in groups
        if not all(map(_is_aside, group)) and not any(piece.position in kept for piece in group)
        for piece in group
    }
    return [piece for piece in pieces if piece.position is None or piece.position not in alone]


def _beside(piece: Part) -> object:
    native = piece.block.native
    if piece.block.role is Role.ASSISTANT:
        return Role.ASSISTANT
    return native.slot if native and piece.block.role is Role.SYSTEM else piece.message


def _unbound(before: Sequence[Part], pieces: list[Part]) -> list[Part]:
    """The Responses API takes an item with an id only with the rest of its reply, so a changed reply loses both."""
    now = {piece.position: piece for piece in pieces}
    broken = {
        piece.position
        for reply in _replies(before)
        if any(now.get(piece.position) != piece for piece in reply)
        for piece in reply
    }
    return [
        _without_id(piece) if piece.position in broken else piece
        for piece in pieces
        if piece.position not in broken or piece.block.kind not in (Kind.REASONING, Kind.OTHER)
    ]


def _signed(before: Sequence[Part], pieces: list[Part]) -> list[Part]:
    """Gemini signs the first call of a reply, and wants the signature back on whichever call is now the first."""
    signer = {call.position: calls[0] for calls in map(_calls, _replies(before)) for call in calls}
    firsts = {calls[0].position for calls in map(_calls, _replies(pieces)) if calls}
    return [_with_signature(piece, signer[piece.position]) if piece.position in firsts else piece for piece in pieces]


def _calls(reply: list[Part]) -> list[Part]:
    return [piece for piece in reply if piece.block.kind is Kind.TOOL_CALL]


def _without_id(piece: Part) -> Part:
    def anonymous(value: Json) -> Json:
        return {key: item for key, item in value.items() if key != "id"} if isinstance(value, dict) else value

    if not (native := piece.block.native):
        return piece
    native = replace(native, part=anonymous(native.part), frame=anonymous(native.frame))
    return replace(piece, block=revised(piece.block, native=native))


def _with_signature(piece: Part, signed: Part) -> Part:
    native, source = piece.block.native, signed.block.native
    if piece.position == signed.position or not (
        native and source and (found := {key: source.part[key] for key in _SIGNATURES if key in source.part})
    ):
        return piece
    return replace(piece, block=revised(piece.block, native=replace(native, part=native.part | found)))


def _results_after_calls(pieces: list[Part]) -> list[Part]:
    reply_of = {piece.pair: number for number, reply in enumerate(_replies(pieces)) for piece in reply}
    results: dict[int, list[Part]] = defaultdict(list)
    for piece in pieces:
        if piece.block.kind is Kind.TOOL_RESULT and piece.pair is not None:
            results[reply_of[piece.pair]].append(piece)
    ordered: list[Part] = []
    number = 0
    for from_model, group in groupby(pieces, key=lambda piece: piece.block.role is Role.ASSISTANT):
        if from_model:
            ordered += [*group, *results[number]]
            number += 1
        else:
            ordered += [piece for piece in group if piece.pair is None]
    return ordered


def _framed(before: Sequence[Part], pieces: list[Part]) -> list[Part]:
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


def _with_a_tool(before: Sequence[Part], pieces: list[Part]) -> list[Part]:
    """Bedrock rejects tool turns in a request that offers no tool."""
    kinds = {piece.block.kind for piece in pieces}
    if Kind.TOOL_SCHEMA in kinds or Kind.TOOL_CALL not in kinds:
        return pieces
    called = {piece.block.name for piece in pieces if piece.block.kind is Kind.TOOL_CALL}
    schemas = [piece for piece in before if piece.block.kind is Kind.TOOL_SCHEMA]
    return [*sorted(schemas, key=lambda piece: piece.block.name not in called)[:1], *pieces]


def _sewn(pieces: list[Part], dialect: str) -> list[Part]:
    """Each piece attached to the one that now stands before it."""
    sewn: list[Part] = []
    for piece in pieces:
        item, previous = piece.block, sewn[-1] if sewn else None
        seam, native = item.seam, item.native
        if previous is None or piece.message is None or previous.message != piece.message:
            seam = Seam.PART if previous and _must_join(previous, piece, dialect) else Seam.MESSAGE
            if previous and seam is Seam.PART and dialect == openai_chat.NAME and native:
                frame = previous.block.native.frame if previous.block.native else {"role": "assistant"}
                native = replace(native, frame=frame)
        if seam is Seam.MESSAGE is not item.seam and item.kind is Kind.OTHER and not item.text:
            continue  # a cache marker cannot open a message
        changed = (seam, native) != (item.seam, item.native)
        sewn.append(replace(piece, block=revised(item, seam=seam, native=native)) if changed else piece)
    return sewn


def _must_join(previous: Part, piece: Part, dialect: str) -> bool:
    if not (previous.is_turn and piece.is_turn):
        return False
    first, second = previous.block, piece.block
    if dialect == bedrock.NAME:
        return (first.role is Role.ASSISTANT) == (second.role is Role.ASSISTANT)
    if dialect == gemini.NAME:
        return first.role is second.role and first.role is not Role.USER
    return dialect == openai_chat.NAME and first.kind is Kind.TOOL_CALL and second.role is Role.ASSISTANT
