"""Makes whatever the trims left into a conversation that its provider accepts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from msgspec.structs import replace

from bloatscope.trims.markers import is_cache_point, keep_markers
from bloatscope.trims.parts import Part, make_note
from ingest.dialects import bedrock, gemini, openai_chat, openai_responses
from ingest.jsonio import Json
from ingest.model import Kind, Role, Seam, revise

SIGNATURES = ("thoughtSignature", "thought_signature", "extra_content")
_EARLIER_TURNS = "[Earlier turns were removed.]"
_LAST_TURN = "[This message was removed.]"


def drop_unpaired(parts: Sequence[Part]) -> list[Part]:
    """Drop the calls whose result went, and the reverse."""
    halves = Counter(part.pair for part in parts)
    return [part for part in parts if part.pair is None or halves[part.pair] == 2]


def repair(before: Sequence[Part], after: Sequence[Part], dialect: str) -> list[Part]:
    """Make `after`, which is what the trims left of `before`, valid in its dialect."""
    parts = _drop_leftovers(before, drop_unpaired(after))
    parts = _unbind_replies(before, parts) if dialect == openai_responses.NAME else _move_signatures(before, parts)
    parts = _frame_as_recorded(before, _put_results_after_calls(parts))
    if dialect == bedrock.NAME:
        parts = _offer_a_tool(before, parts)
    return keep_markers(before, _join_messages(before, parts, dialect))


def _group_replies(parts: Sequence[Part]) -> list[list[Part]]:
    groups = groupby(parts, key=lambda part: part.block.role is Role.ASSISTANT)
    return [list(group) for from_model, group in groups if from_model]


def _is_aside(part: Part) -> bool:
    """Tell whether the part is reasoning or a cache marker, which cannot stand alone."""
    return part.block.kind is Kind.REASONING or is_cache_point(part.block)


def _drop_leftovers(before: Sequence[Part], parts: list[Part]) -> list[Part]:
    kept = {part.position for part in parts if not _is_aside(part)}
    groups = [list(group) for _, group in groupby(before, key=_find_group)]
    alone = {
        part.position
        for group in groups
        if not all(map(_is_aside, group)) and not any(part.position in kept for part in group)
        for part in group
    }
    return [part for part in parts if part.position is None or part.position not in alone]


def _find_group(part: Part) -> object:
    native = part.block.native
    if part.block.role is Role.ASSISTANT:
        return Role.ASSISTANT
    return native.slot if native and part.block.role is Role.SYSTEM else part.message


def _unbind_replies(before: Sequence[Part], parts: list[Part]) -> list[Part]:
    """Strip a changed reply of its reasoning and item ids, which the Responses API takes only with the whole reply."""
    now = {part.position: part for part in parts}
    broken = {
        part.position
        for reply in _group_replies(before)
        if any(now.get(part.position) != part for part in reply)
        for part in reply
    }
    return [
        _remove_id(part) if part.position in broken else part
        for part in parts
        if part.position not in broken or part.block.kind not in (Kind.REASONING, Kind.OTHER) or part.is_pinned
    ]


def _move_signatures(before: Sequence[Part], parts: list[Part]) -> list[Part]:
    """Move Gemini's signature to whichever call of a reply is now the first."""
    signer = {call.position: calls[0] for calls in map(_list_calls, _group_replies(before)) for call in calls}
    firsts = {calls[0].position for calls in map(_list_calls, _group_replies(parts)) if calls}
    return [_copy_signature(part, signer[part.position]) if part.position in firsts else part for part in parts]


def _list_calls(reply: list[Part]) -> list[Part]:
    return [part for part in reply if part.block.kind is Kind.TOOL_CALL]


def _remove_id(part: Part) -> Part:
    def remove(value: Json) -> Json:
        return {key: item for key, item in value.items() if key != "id"} if isinstance(value, dict) else value

    if not (native := part.block.native):
        return part
    native = replace(native, part=remove(native.part), frame=remove(native.frame))
    return replace(part, block=revise(part.block, native=native))


def _copy_signature(part: Part, signed: Part) -> Part:
    native, source = part.block.native, signed.block.native
    if part.position == signed.position or not (
        native and source and (found := {key: source.part[key] for key in SIGNATURES if key in source.part})
    ):
        return part
    return replace(part, block=revise(part.block, native=replace(native, part=native.part | found)))


def _put_results_after_calls(parts: list[Part]) -> list[Part]:
    reply_of = {part.pair: number for number, reply in enumerate(_group_replies(parts)) for part in reply}
    results: dict[int, list[Part]] = defaultdict(list)
    for part in parts:
        if part.block.kind is Kind.TOOL_RESULT and part.pair is not None:
            results[reply_of[part.pair]].append(part)
    ordered: list[Part] = []
    number = 0
    for from_model, group in groupby(parts, key=lambda part: part.block.role is Role.ASSISTANT):
        if from_model:
            ordered += [*group, *results[number]]
            number += 1
        else:
            ordered += [part for part in group if part.pair is None]
    return ordered


def frame_with_user(parts: list[Part], opening: str | None, closing: str | None) -> list[Part]:
    """Open and close the conversation with these notes where the user does not. None leaves that end as it is."""
    turns = [index for index, part in enumerate(parts) if part.is_turn]
    if closing and (not turns or parts[turns[-1]].block.role is Role.ASSISTANT):
        parts = [*parts, make_note(closing)]
    if opening and turns and parts[turns[0]].block.role is Role.ASSISTANT:
        parts = [*parts[: turns[0]], make_note(opening), *parts[turns[0] :]]
    return parts


def _frame_as_recorded(before: Sequence[Part], parts: list[Part]) -> list[Part]:
    """Open and close the conversation on the user's side, if the recorded one did."""
    if not (from_user := [part.block.role is not Role.ASSISTANT for part in before if part.is_turn]):
        return parts
    needs_end = from_user[-1] or not any(part.is_turn for part in parts)
    return frame_with_user(parts, _EARLIER_TURNS if from_user[0] else None, _LAST_TURN if needs_end else None)


def _offer_a_tool(before: Sequence[Part], parts: list[Part]) -> list[Part]:
    """Put one tool back if none is left, since Bedrock rejects tool turns in a request that offers none."""
    kinds = {part.block.kind for part in parts}
    if Kind.TOOL_SCHEMA in kinds or Kind.TOOL_CALL not in kinds:
        return parts
    called = {part.block.name for part in parts if part.block.kind is Kind.TOOL_CALL}
    schemas = [part for part in before if part.block.kind is Kind.TOOL_SCHEMA]
    return [*sorted(schemas, key=lambda part: part.block.name not in called)[:1], *parts]


def _join_messages(before: Sequence[Part], parts: list[Part], dialect: str) -> list[Part]:
    """Attach each part to the one that now stands before it."""
    joined: list[Part] = []
    # Gemini takes two messages in a row from one side, so those that were sent apart stay apart.
    sent = (part for part in before if part.block.native and part.block.native.dialect == dialect == gemini.NAME)
    apart = {(first.position, second.position) for first, second in pairwise(sent)}
    for part in parts:
        item, previous = part.block, joined[-1] if joined else None
        seam, native = item.seam, item.native
        if previous is None or part.message is None or previous.message != part.message:
            joins = previous and (previous.position, part.position) not in apart and _must_join(previous, part, dialect)
            seam = Seam.PART if joins else Seam.MESSAGE
            if previous and seam is Seam.PART and dialect == openai_chat.NAME and native:
                frame = previous.block.native.frame if previous.block.native else {"role": "assistant"}
                native = replace(native, frame=frame)
        if seam is Seam.MESSAGE is not item.seam and is_cache_point(item):
            continue  # a cache marker cannot open a message
        changed = (seam, native) != (item.seam, item.native)
        joined.append(replace(part, block=revise(item, seam=seam, native=native)) if changed else part)
    return joined


def _must_join(previous: Part, part: Part, dialect: str) -> bool:
    if not (previous.is_turn and part.is_turn):
        return False
    first, second = previous.block, part.block
    if dialect == bedrock.NAME:
        return (first.role is Role.ASSISTANT) == (second.role is Role.ASSISTANT)
    if dialect == gemini.NAME:
        return first.role is second.role and first.role is not Role.USER
    return dialect == openai_chat.NAME and first.kind is Kind.TOOL_CALL and second.role is Role.ASSISTANT
