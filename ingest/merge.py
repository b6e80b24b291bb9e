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


def facets(call_id: str, fidelity: str, seconds: float | None) -> set[tuple[str, str]]:
    """What a record of a call holds. A span has its figures and log records its content, often in separate files."""
    held = {"call": True, "content": fidelity != Fidelity.USAGE_ONLY, "figures": seconds is not None}
    return {(call_id, facet) for facet, there in held.items() if there}


def facets_of(runs: Sequence[Run]) -> set[tuple[str, str]]:
    return {facet for run in runs for call in run.calls for facet in facets(call.id, call.fidelity, call.seconds)}


def _combined(earlier: tuple[Run, Call], later: tuple[Run, Call]) -> tuple[Run, Call]:
    """The later record of a call, with what only the earlier one holds."""
    old, new = earlier[1], later[1]
    piece, said = earlier if new.fidelity is Fidelity.USAGE_ONLY and old.fidelity is not new.fidelity else later
    timed = old if new.seconds is None and old.seconds is not None else new
    if timed is said:
        return piece, said
    usage = said.usage if timed.usage.input is None else timed.usage
    return piece, replace(timed, usage=usage, **{name: getattr(said, name) for name in _CONTENT})


def _is_aside(piece: Run) -> bool:
    return all(call.thread != MAIN_THREAD for call in piece.calls)


def in_time_order(run: Run) -> Run:
    """Concurrent writers log calls as they end, not as they start."""
    times = [call.started_at for call in run.calls if call.started_at is not None]
    return run if times == sorted(times) else merge([run])
