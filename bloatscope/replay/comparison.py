"""Lines the two sides up, block by block, and marks what differs within a block."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter
from os.path import commonprefix

from bloatscope.replay.plan import Plan
from bloatscope.trims.parts import Part

Stretch = tuple[str, bool]
"""Some text, and whether the other side lacks it."""
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_MOST_WORDS = 1500
_LEAST_SHARED = 0.2
_CONTEXT = 70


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


def mark_differences(before: str, after: str) -> tuple[list[Stretch], list[Stretch]]:
    head = len(commonprefix([before, after]))  # noqa: RUF071
    tail = len(commonprefix([before[head:][::-1], after[head:][::-1]]))  # noqa: RUF071
    # Whole words read better than the letters that happen to differ.
    while head and before[head - 1].isalnum():
        head -= 1
    while tail and before[len(before) - tail].isalnum():
        tail -= 1
    old, new = _diff_words(before[head : len(before) - tail], after[head : len(after) - tail])
    start, end = (before[:head], False), (before[len(before) - tail :], False)
    return _smooth([start, *old, end]), _smooth([start, *new, end])


def _smooth(stretches: list[Stretch]) -> list[Stretch]:
    """Ignore differences in spacing, and join two differences that only a space or a comma parts."""
    parts = [(text, differs and not text.isspace()) for text, differs in stretches if text]
    for index in range(1, len(parts) - 1):
        if parts[index - 1][1] and parts[index + 1][1] and not parts[index][0].strip(" ,"):
            parts[index] = (parts[index][0], True)
    return [("".join(text for text, _ in group), differs) for differs, group in groupby(parts, key=itemgetter(1))]


def _diff_words(before: str, after: str) -> tuple[list[Stretch], list[Stretch]]:
    whole = [(before, True)], [(after, True)]
    sizes = sorted((len(before), len(after)))
    if sizes[1] > _MOST_WORDS * 8 or sizes[0] < _LEAST_SHARED * sizes[1]:
        return whole
    old, new = _WORD.findall(before), _WORD.findall(after)
    if max(len(old), len(new)) > _MOST_WORDS or (matcher := SequenceMatcher(None, old, new)).ratio() < 0.5:
        return whole
    steps = matcher.get_opcodes()
    return (
        [("".join(old[start:end]), tag != "equal") for tag, start, end, _, _ in steps],
        [("".join(new[start:end]), tag != "equal") for tag, _, _, start, end in steps],
    )


def cut_excerpt(stretches: list[Stretch], length: int) -> list[Stretch]:
    """Keep about `length` characters, spent on the differences and the text around them."""
    if sum(len(text) for text, _ in stretches) <= length:
        return stretches
    kept: list[Stretch] = []
    for index, (text, differs) in enumerate(stretches):
        if length <= 0:
            return [*kept, (" …", False)]
        if not differs and len(stretches) > 1 and len(text) > 2 * _CONTEXT:
            opening, closing = text[:_CONTEXT] if index else "", text[-_CONTEXT:] if index + 1 < len(stretches) else ""
            text = f"{opening} … {closing}".strip()
        kept.append((text if len(text) <= length else f"{text[:length]} …", differs))
        length -= len(text)
    return kept
