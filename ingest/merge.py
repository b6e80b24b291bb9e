"""Joins the pieces of a run that arrived in several files or batches."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.model import MAIN_THREAD, Call, Fidelity, Run

_CONTENT = ("spans", "reply", "variants", "fidelity", "tools_known", "gap")
_NUMBERED = re.compile(r"[0-9]{1,6}(\.[0-9]{1,6})+")


def merge(pieces: Sequence[Run]) -> Run:
    """Each call once, by time, or else by ids such as `2.14`. Where pieces disagree, the later one holds."""
    by_id: dict[str, tuple[Run, Call]] = {}
    for piece in pieces:
        for call in piece.calls:
            by_id[call.id] = _combined(by_id[call.id], (piece, call)) if call.id in by_id else (piece, call)
    repeats = {call_id for piece in pieces for call_id in piece.repeats}
    calls = [pair for call_id, pair in by_id.items() if call_id not in repeats]
    if all(call.started_at is not None for _, call in calls):
        calls.sort(key=lambda pair: pair[1].started_at or 0)
    elif all(_NUMBERED.fullmatch(call.id) for _, call in calls):
        calls.sort(key=lambda pair: [int(number) for number in pair[1].id.split(".")])
    builder = RunBuilder()
    for piece, call in calls:
        builder.request(call, piece.input(call), piece.output(call))
    newest_first = list(reversed(pieces))
    return builder.build(
        replace(
            pieces[-1],
            origin=pieces[0].origin,
            title=next((piece.title for piece in sorted(newest_first, key=_is_aside) if piece.title), None),
            outcome=next((piece.outcome for piece in newest_first if piece.outcome), None),
            score=next((piece.score for piece in newest_first if piece.score is not None), None),
            tags={key: value for piece in pieces for key, value in piece.tags.items()},
            absorbs=tuple(sorted({run_id for piece in pieces for run_id in piece.absorbs})),
            repeats=tuple(sorted(repeats)),
            retrieval_tools=tuple(sorted({name for piece in pieces for name in piece.retrieval_tools})),
        )
    )


def _combined(earlier: tuple[Run, Call], later: tuple[Run, Call]) -> tuple[Run, Call]:
    """A span has a call's figures and its log records the content, and each may come in a file of its own."""
    bare = [call for _, call in (earlier, later) if call.fidelity is Fidelity.USAGE_ONLY]
    if len(bare) != 1 or (bare[0] is earlier[1] and later[1].seconds is not None):
        return later
    (span,), (piece, logged) = bare, later if bare[0] is earlier[1] else earlier
    usage = logged.usage if span.usage.input is None else span.usage
    return piece, replace(span, usage=usage, **{name: getattr(logged, name) for name in _CONTENT})


def _is_aside(piece: Run) -> bool:
    return all(call.thread != MAIN_THREAD for call in piece.calls)


def in_time_order(run: Run) -> Run:
    """Concurrent writers log calls as they end, not as they start."""
    times = [call.started_at for call in run.calls if call.started_at is not None]
    return run if times == sorted(times) else merge([run])
