"""Makes one fact of a change that the user tells of and that a tool then shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from bloatscope.analysis.facts.timeline import Reading, Timeline


def merge_timelines(spoken: list[Timeline], recorded: list[Timeline]) -> Iterator[Timeline]:
    """Keep the timeline that had the old value first, and give it the other's places for that value."""
    by_position: dict[int, list[tuple[Timeline, Reading]]] = defaultdict(list)
    by_text: dict[str, list[tuple[Timeline, Reading]]] = defaultdict(list)
    for timeline in recorded if spoken else ():
        for reading in timeline.readings[:-1]:
            by_text[_first_part(reading)].append((timeline, reading))
            for mark in reading.marks:
                by_position[mark.position].append((timeline, reading))
    absorbed: set[int] = set()
    for timeline in spoken:
        last = _first_part(timeline.readings[-1])
        twins = [
            (reading, other, twin)
            for reading in timeline.readings[:-1]
            for other, twin in (
                *by_text[_first_part(reading)][-1:],
                *(entry for mark in reading.marks for entry in by_position[mark.position]),
            )
            if _share_a_place(reading, twin)
            or (_first_part(reading), last) == (_first_part(twin), _first_part(other.readings[-1]))
        ]
        if any(twin.marks[0].position <= reading.marks[0].position for reading, _, twin in twins):
            reading, _, twin = twins[0]
            twin.stale_uses = twin.stale_uses or reading.stale_uses
            continue
        for reading, other, twin in twins:
            reading.marks += [
                mark for mark in twin.marks if all(mark.position != own.position for own in reading.marks)
            ]
            absorbed.add(id(other))
        yield timeline
    yield from (timeline for timeline in recorded if id(timeline) not in absorbed)


def _first_part(reading: Reading) -> str:
    return reading.text.split(",")[0].casefold()


def _share_a_place(one: Reading, other: Reading) -> bool:
    return any(a.overlaps(b) for a in one.marks for b in other.marks if b.end is not None)
