"""Lines the two sides up, block by block."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.replay.plan import Plan
from bloatscope.trims.parts import Part


def align_sides(plan: Plan) -> Iterator[tuple[Part | None, Part | None]]:
    """Pair each original part with what became of it. A part that a trim wrote is paired with None."""
    originals, trimmed = plan.original.parts, plan.trimmed.parts
    places = {_identify(part): index for index, part in enumerate(trimmed)}
    known = {_identify(part) for part in originals}
    reached = 0
    for part in originals:
        place = places.get(_identify(part))
        if place is not None and place >= reached:
            yield from ((None, new) for new in trimmed[reached:place] if _identify(new) not in known)
            reached = place + 1
        yield part, None if place is None else trimmed[place]
    yield from ((None, new) for new in trimmed[reached:] if _identify(new) not in known)


def _identify(part: Part) -> object:
    return (part.pair, part.block.key) if part.position is None else part.position
