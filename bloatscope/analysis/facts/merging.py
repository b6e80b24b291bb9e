"""One change, told by the user and then shown by a tool, is one fact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from bloatscope.analysis.facts.timeline import Reading, Timeline


def merged(spoken: list[Timeline], recorded: list[Timeline]) -> Iterator[Timeline]:
    """Whichever had the old value first tells the story, and gets the other's places for it."""
    by_position: dict[int, list[tuple[Timeline, Reading]]] = defaultdict(list)
    by_text: dict[str, list[tuple[Timeline, Reading]]] = defaultdict(list)
    for timeline in recorded if spoken else ():
        for reading in timeline.readings[:-1]:
            by_text[_opening(reading)].append((timeline, reading))
            for mark in reading.marks:
                by_position[mark.position].append((timeline, reading))
    absorbed: set[int] = set()
    for timeline in spoken:
        twins = [
            (reading, other, twin)
            for reading in timeline.readings[:-1]
            for other, twin in (
                *by_text[_opening(reading)][-1:],
                *(entry for mark in reading.marks for entry in by_position[mark.position]),
            )
            if _overlap(reading, twin) or (_holds(reading, twin) and _holds(timeline.readings[-1], other.readings[-1]))
        ]
        if any(twin.marks[0].position < reading.marks[0].position for reading, _, twin in twins):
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


def _opening(reading: Reading) -> str:
    return reading.text.split(",")[0].casefold()


def _holds(spoken: Reading, recorded: Reading) -> bool:
    return _opening(spoken) == _opening(recorded)


def _overlap(one: Reading, other: Reading) -> bool:
    return any(a.overlaps(b) for a in one.marks for b in other.marks if b.end is not None)
