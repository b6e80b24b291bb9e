"""Joins the pieces of a run that arrived in several files or batches."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.model import Call, Run


def merge(pieces: Sequence[Run]) -> Run:
    """Each call once, in time order where all have times. Where pieces disagree, the later one holds."""
    by_id: dict[str, tuple[Run, Call]] = {call.id: (piece, call) for piece in pieces for call in piece.calls}
    calls = list(by_id.values())
    if all(call.started_at is not None for _, call in calls):
        calls.sort(key=lambda pair: pair[1].started_at or 0)
    builder = RunBuilder()
    for piece, call in calls:
        builder.request(call, piece.input(call), piece.output(call))
    newest_first = list(reversed(pieces))
    return builder.build(
        replace(
            pieces[-1],
            origin=pieces[0].origin,
            title=next((piece.title for piece in newest_first if piece.title), None),
            outcome=next((piece.outcome for piece in newest_first if piece.outcome), None),
            score=next((piece.score for piece in newest_first if piece.score is not None), None),
            tags={key: value for piece in pieces for key, value in piece.tags.items()},
            absorbs=tuple(sorted({run_id for piece in pieces for run_id in piece.absorbs})),
            retrieval_tools=tuple(sorted({name for piece in pieces for name in piece.retrieval_tools})),
        )
    )


def in_time_order(run: Run) -> Run:
    """Concurrent writers log calls as they end, not as they start."""
    times = [call.started_at for call in run.calls if call.started_at is not None]
    return run if times == sorted(times) else merge([run])
