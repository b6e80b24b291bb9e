"""Counts a call once where several runs hold it, as a forked session holds those of its parent."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from bloatscope.loading.identity.calls import CallRecord, is_same_response, key_response, list_records
from bloatscope.loading.identity.joining import merge_pieces
from bloatscope.loading.identity.pieces import Piece, ResolvedRun, assemble_piece
from ingest.conflicts import find_clash
from ingest.options import Options
from ingest.ordering import build_run, list_calls

_Copy = tuple[ResolvedRun, CallRecord]
_CANDIDATES = 64


def count_calls_once(runs: list[ResolvedRun], given: Options) -> list[ResolvedRun]:
    """Leaves each call in one run. A run that has none left becomes part of the run that keeps them."""
    copies = list(_find_copies(runs))
    shared = {(run, record.call.id) for of_call in copies for run, record in of_call}
    ranks = {run: _rank(run, shared) for run in {run for run, _ in shared}}
    lost: dict[ResolvedRun, dict[str, ResolvedRun]] = defaultdict(dict)
    for of_call in copies:
        # A stored run that has already given the call up does not take it back.
        stored = [_was_stored_with(run, record.call.id) for run, record in of_call]
        eligible = [run for (run, _), held in zip(of_call, stored, strict=True) if held or held is None]
        keeper = min(eligible if any(stored) else [run for run, _ in of_call], key=ranks.__getitem__)
        for run, record in of_call:
            if run is not keeper:
                lost[run][record.call.id] = keeper
    emptied = {run for run in lost if len(lost[run]) == len(run.piece.run.calls)}
    for run, keepers in lost.items():
        if run in emptied:
            _absorb(keepers[run.piece.run.calls[-1].id], run, given)
        else:
            kept = [item for item in list_calls(run.piece.run) if item.call.id not in keepers]
            run.piece = Piece(build_run(run.piece.run, kept), run.piece.options, run.piece.origins)
    return [run for run in runs if run not in emptied]


def _find_copies(runs: list[ResolvedRun]) -> Iterator[list[_Copy]]:
    by_key: dict[Hashable, list[list[_Copy]]] = defaultdict(list)
    # A trajectory is a trial with its own verdict, even where a cache answered its calls.
    for run in (run for run in runs if run.piece.run.grows or run.piece.run.inferred):
        for record in list_records(run.piece):
            if key := key_response(record.call):
                fitting = (
                    copies
                    for copies in by_key[key][-_CANDIDATES:]
                    if all(other is not run and not _are_arms(other.piece, run.piece) for other, _ in copies)
                    and is_same_response(copies[0][1], record)
                )
                if (copies := next(fitting, None)) is None:
                    by_key[key].append(copies := [])
                copies.append((run, record))
    return (copies for of_key in by_key.values() for copies in of_key if len(copies) > 1)


def _are_arms(one: Piece, other: Piece) -> bool:
    outcomes = {one.run.outcome, other.run.outcome} - {None}
    return len(outcomes) > 1 or bool(find_clash(one.options.tags, other.options.tags))


def _rank(resolved: ResolvedRun, shared: set[tuple[ResolvedRun, str]]) -> tuple[bool, float, bool, str]:
    """A run that an id names comes first, and a parent went on, or ended, before its fork did."""
    run = resolved.piece.run
    own = (call.started_at or 0 for call in run.calls if (resolved, call.id) not in shared)
    return run.inferred, next(own, -math.inf), all(piece.source for piece in resolved.members), run.id


def _was_stored_with(run: ResolvedRun, call_id: str) -> bool | None:
    """Returns None for a run that was not stored at all."""
    stored = [piece.run for piece in run.members if piece.source is None]
    return any(call.id == call_id for old in stored for call in old.calls) if stored else None


def _absorb(keeper: ResolvedRun, emptied: ResolvedRun, given: Options) -> None:
    own = run = keeper.piece.run
    if emptied.piece.run.format != own.format:
        # Another format may have recorded more of the same calls.
        merged = merge_pieces([keeper.piece, emptied.piece])
        if len(merged.calls) == len(own.calls) and sum(c.complete for c in merged.calls) > sum(
            c.complete for c in own.calls
        ):
            run = replace(own, blocks=merged.blocks, calls=merged.calls)
    other = emptied.piece.run
    run = replace(run, outcome=own.outcome or other.outcome, tags=other.tags | own.tags)
    keeper.piece = assemble_piece(run, [keeper.piece, emptied.piece], given)
    keeper.members += emptied.members
