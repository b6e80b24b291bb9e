"""Joins the pieces that an id or a name ties together: parts of one session, or versions of one transcript."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bloatscope.loading.identity.calls import combine_records, list_records, match_calls, measure_likeness
from bloatscope.loading.identity.links import list_claims
from bloatscope.loading.identity.pieces import Piece
from ingest.conflicts import describe_conflict, find_clash
from ingest.conversations import list_turns
from ingest.grouping import fold_labels, group_conversations
from ingest.model import MAIN_THREAD, Run
from ingest.ordering import RunCall, build_run, order_calls

_NAMED_BY_LINE = re.compile(r"\.\w+:\d+$")


def merge_pieces(pieces: Sequence[Piece]) -> Run:
    """Returns a run with each call once. Where pieces disagree, the later one holds."""
    records = list_records(pieces[0])
    for piece in pieces[1:]:
        later = list_records(piece)
        matches = match_calls(records, later)
        for index, record in enumerate(later):
            if index in matches:
                records[matches[index]] = combine_records(records[matches[index]], record)
            else:
                records.append(record)
    runs = [piece.run for piece in pieces]
    repeats = {call_id for run in runs for call_id in run.repeats}
    calls = order_calls([record.content for record in records if record.call.id not in repeats])
    # A sub-agent's file has a title of its own, which is not the session's.
    titled = [run for run in reversed(runs) if run.title]
    title = min(titled, key=_is_aside).title if titled else None
    labels = replace(fold_labels(_order_by_end(runs)), title=title, repeats=tuple(sorted(repeats)))
    return build_run(labels, calls)


def find_conflict(stored: Piece, new: Piece) -> str | None:
    """Says what makes these two runs, though they share an id. Returns None if they are one."""
    earlier, later = list_records(stored), list_records(new)
    matches = match_calls(earlier, later)
    if matches and new.is_other_arm(stored):
        return f"its tag {find_clash(new.options.tags, stored.run.tags)}"
    tag = find_clash(new.options.tags, stored.run.tags) or find_clash(stored.options.tags, new.run.tags)
    conflict = f"its tag {tag}" if tag else describe_conflict(*_order_by_end([stored.run, new.run]))
    if not conflict or len(matches) == min(len(earlier), len(later)):
        return None
    if any(later[index].call.started_at is not None for index in matches):
        return None
    both = [*earlier, *(record for index, record in enumerate(later) if index not in matches)]
    counts = [_count_conversations(record.content for record in part) for part in (earlier, later, both)]
    return None if counts[2] <= max(counts[:2]) else conflict


def is_version(stored: Piece, new: Piece) -> bool:
    """Tells whether a transcript or trajectory is a stored one that grew, was cut short or was edited."""
    old, run = stored.run, new.run
    if (old.name, old.format) != (run.name, run.format) or not (old.calls and run.calls) or new.is_other_arm(stored):
        return False
    if any(len({getattr(r.calls[0], name) for r in (old, run)} - {None}) > 1 for name in ("started_at", "response_id")):
        return False
    shorter, longer = sorted((_list_keys(old), _list_keys(run)), key=len)
    continues, conflict = longer[: len(shorter)] == shorter, describe_conflict(old, run)
    if not new.shares_origin(stored):
        return continues and len(shorter) < len(longer) and not conflict
    if continues or conflict:
        return continues
    # Any two chats may open with "Hi", and a line's number is no name.
    same_opening = shorter[:1] == longer[:1] and not _NAMED_BY_LINE.search(run.name)
    return measure_likeness(stored, new) > 0.5 or (same_opening and len(run.calls) >= len(old.calls))


def replace_version(stored: Piece, new: Piece) -> Run:
    """Returns the newer version, unless it is only a shorter copy or lacks the older one's last calls."""
    old, run = stored.run, new.run
    keys, new_keys = _list_keys(old), _list_keys(run)
    if len(new_keys) < len(keys) and keys[: len(new_keys)] == new_keys:
        return fold_labels([run, old])
    if len(run.calls) < len(old.calls) and keys[-1] != new_keys[-1]:
        return merge_pieces([stored, new])
    return fold_labels([old, run])


def name_run(run: Run, named: Run, pieces: Iterable[Piece]) -> Run:
    """Gives a run the id and name of one piece, and keeps the others' ids so that they can still find it."""
    claims = {claim for piece in pieces for claim in list_claims(piece.run)} - list_claims(replace(named, absorbs=()))
    return replace(
        run, id=named.id, name=named.name, format=named.format, inferred=False, absorbs=tuple(sorted(claims))
    )


def _order_by_end(runs: list[Run]) -> list[Run]:
    """The piece with the latest call has the last word on outcome and tags, whichever was loaded last."""
    timed = all(run.calls and run.calls[-1].started_at is not None for run in runs)
    return sorted(runs, key=lambda run: run.calls[-1].started_at or 0) if timed else runs


def _count_conversations(calls: Iterable[RunCall]) -> int:
    return len(group_conversations([call.expand() for call in calls]))


def _list_keys(run: Run) -> list[str]:
    return [block.key for block in list_turns(run.blocks)]


def _is_aside(run: Run) -> bool:
    return all(call.thread != MAIN_THREAD for call in run.calls)
