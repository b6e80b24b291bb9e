"""Groups calls that have no run id afresh when more of their log arrives, as if it had all been one file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from itertools import groupby

from msgspec.structs import replace

from bloatscope.loading.identity.calls import CallRecord, combine_records, list_records, match_calls, measure_likeness
from bloatscope.loading.identity.pieces import Piece, ResolvedRun, assemble_piece
from ingest.builder import RunBuilder
from ingest.grouping import fold_labels, group_conversations, identify_inferred
from ingest.identity import ContentIds, is_unique, vary_id
from ingest.model import Run
from ingest.options import Options
from ingest.ordering import sort_by_time
from ingest.provider_state import ProviderState

_PLACEHOLDER = re.compile(r"\[[\w .-]+\]|<[\w .-]+>|\*{3,}|[xX]{3,}|█+")


def regroup_calls(pieces: Sequence[Piece], given: Options, taken: Collection[str]) -> list[ResolvedRun]:
    """Groups the calls of these pieces, the stored first. Each piece is a member of the run that gets its last call."""
    records, holders = _pool_calls(pieces)
    exchanges = [record.content.expand() for record in records]
    arms = [tuple(sorted(record.piece.options.tags.items())) for record in records]
    resolved, ids, used = [], ContentIds(), set(taken)
    for indexes in group_conversations(exchanges, arms):
        builder, provider, seen = RunBuilder(), ProviderState(), Counter[str]()
        for exchange in (exchanges[at] for at in indexes):
            call, blocks = provider.rebuild(exchange)
            seen[call.id] += 1
            call_id = call.id if seen[call.id] == 1 else f"{call.id}-{seen[call.id]}"
            builder.request(replace(call, id=call_id), blocks, exchange.reply)
        parts = list(dict.fromkeys(piece for at in indexes for piece, _ in holders[at]))
        members = [piece for at in indexes for piece, is_last in holders[at] if is_last]
        # An outcome is about where a conversation ended, so it does not go with a shared opening.
        labels = fold_labels(piece.run for piece in members) if members else _strip_labels(parts[0].run)
        run = identify_inferred(sort_by_time(builder.build(replace(labels, name=parts[0].run.name))), ids)
        while run.id in used:
            run = replace(run, id=vary_id(run.id, run.id))
        used.add(run.id)
        resolved.append(ResolvedRun(assemble_piece(run, parts, given), members))
    return resolved


def _pool_calls(pieces: Sequence[Piece]) -> tuple[list[CallRecord], list[list[tuple[Piece, bool]]]]:
    """Lists each call once, with the pieces that hold it and whether it is their last."""
    records: list[CallRecord] = []
    holders: list[list[tuple[Piece, bool]]] = []
    is_one_conversation = cache(_is_one_conversation)

    def accept(old: CallRecord, new: CallRecord) -> bool:
        certain = new.call.started_at is not None or is_unique(new.call.response_id)
        return not new.piece.is_other_arm(old.piece) and (certain or is_one_conversation(old.piece, new.piece))

    for source, of_source in groupby(pieces, lambda piece: piece.source):
        later = [record for piece in of_source for record in list_records(piece)]
        free = [at for at, record in enumerate(records) if source not in record.piece.held_by]
        matches = match_calls([records[at] for at in free], later, accept)
        for index, record in enumerate(later):
            holder = (record.piece, record.call is record.piece.run.calls[-1])
            if index in matches:
                at = free[matches[index]]
                records[at] = combine_records(records[at], record)
                holders[at].append(holder)
            else:
                records.append(record)
                holders.append([holder])
    return records, holders


def _is_one_conversation(old: Piece, new: Piece) -> bool:
    """With neither a time nor an id, equal text is one call only if what follows it does not differ."""
    ids = [[call.id for call in piece.run.calls] for piece in (old, new)]
    if ids[0][-1] in ids[1] or ids[1][-1] in ids[0]:
        return True
    shorter, longer = sorted((list_records(piece)[-1].spell_turns() for piece in (old, new)), key=len)
    edited = old.run.name == new.run.name and new.shares_origin(old) and measure_likeness(old, new) > 0.5
    # Two chats may differ in one turn as well, so an edit must show that something was taken out.
    scrubbed = edited and _count_placeholders(new) > _count_placeholders(old)
    return scrubbed or longer[: len(shorter)] == shorter


def _count_placeholders(piece: Piece) -> int:
    return sum(len(_PLACEHOLDER.findall(block.text)) for block in piece.run.blocks)


def _strip_labels(run: Run) -> Run:
    return replace(run, outcome=None, score=None, failed_checks=())
