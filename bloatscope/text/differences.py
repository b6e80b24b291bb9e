"""Marks the words in which two texts differ, in about the time that it takes to read them."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter

Stretch = tuple[str, bool]
"""Some text, and whether the other side lacks it."""
Match = tuple[int, int, int]
"""Where equal items start on each side, and how many they are."""
_WORD = re.compile(r"\"\w+\"|\\u[0-9a-fA-F]{4}|\\[nrt]|\d+(?:[.:]\d+)+|\w+|\S")
_MOST_PAIRS = 2500
_ANCHOR_LENGTHS = (8, 3, 1)
_MOST_ROUNDS = 12
_LEAST_SHARED = 0.4
_TELLING_LETTERS = 24
_CONTEXT = 70


def mark_differences(before: str, after: str) -> tuple[list[Stretch], list[Stretch]]:
    """Split each text into what the other has too, and what it lacks. Spacing is no difference."""
    found = [list(_WORD.finditer(text)) for text in (before, after)]
    old, new = ([word[0].strip('"') or '"' for word in side] for side in found)
    matches = match_sequences(old, new)
    letters = [_count_letters(old[start : start + size]) for start, _, size in matches]
    if sum(letters) < _LEAST_SHARED * min(_count_letters(old), _count_letters(new)):
        # Unrelated texts share a word here and there by chance.
        matches = [match for match, count in zip(matches, letters, strict=True) if count >= _TELLING_LETTERS]
    kept = [{at for match in matches for at in range(match[side], match[side] + match[2])} for side in (0, 1)]
    return _split_text(before, found[0], kept[0]), _split_text(after, found[1], kept[1])


def match_sequences(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    """Find the items that both have, in order. difflib alone would take quadratic time, so it gets only short gaps."""
    matches: list[Match] = []
    gaps = [(0, len(old), 0, len(new), 0)]
    while gaps:
        a, a_end, b, b_end, rounds = gaps.pop()
        most = min(a_end - a, b_end - b)
        head = next((step for step in range(most) if old[a + step] != new[b + step]), most)
        tail = next(
            (step for step in range(most - head) if old[a_end - 1 - step] != new[b_end - 1 - step]), most - head
        )
        matches += [(a, b, head), (a_end - tail, b_end - tail, tail)]
        a, a_end, b, b_end = a + head, a_end - tail, b + head, b_end - tail
        if a == a_end or b == b_end or rounds > _MOST_ROUNDS:
            continue
        if (a_end - a) * (b_end - b) <= _MOST_PAIRS:
            blocks = SequenceMatcher(None, old[a:a_end], new[b:b_end], autojunk=False).get_matching_blocks()
            matches += [(a + x, b + y, size) for x, y, size in blocks]
        elif anchors := [(a + x, b + y) for x, y in _find_anchors(old[a:a_end], new[b:b_end])]:
            matches += [(x, y, 1) for x, y in anchors]
            ends = zip([(a - 1, b - 1), *anchors], [*anchors, (a_end, b_end)], strict=True)
            gaps += [(x + 1, to_x, y + 1, to_y, rounds + 1) for (x, y), (to_x, to_y) in ends if to_y > y + 1]
    return list(_join_matches(sorted(match for match in matches if match[2])))


def _find_anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Pair the starts of the phrases that both sides have equally often, or failing that, of any that both have."""
    for length in _ANCHOR_LENGTHS:
        places: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((old, new)):
            for at, phrase in enumerate(zip(*(items[skip:] for skip in range(length)), strict=False)):
                places[phrase][side].append(at)
        if pairs := [pair for x, y in places.values() if len(x) == len(y) for pair in zip(x, y, strict=True)]:
            return _keep_rising(sorted(pairs))
    return _keep_rising(sorted(pair for x, y in places.values() for pair in zip(x, y, strict=False)))


def _keep_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Keep the most pairs that are in order on the second side too."""
    lowest: list[int] = []
    ranks = []
    for _, place in pairs:
        ranks.append(rank := bisect_left(lowest, place))
        lowest[rank : rank + 1] = [place]
    kept: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(lowest) - len(kept) - 1:
            kept.append(pair)
    return kept[::-1]


def _join_matches(matches: list[Match]) -> Iterator[Match]:
    start = other = length = 0
    for x, y, size in matches:
        if (x, y) != (start + length, other + length):
            yield from [(start, other, length)] * bool(length)
            start, other, length = x, y, 0
        length += size
    yield from [(start, other, length)] * bool(length)


def _count_letters(words: Sequence[str]) -> int:
    return sum(len(word) for word in words if word[0].isalnum())


def _split_text(text: str, words: Sequence[re.Match[str]], kept: set[int]) -> list[Stretch]:
    parts: list[Stretch] = []
    end = 0
    for differs, group in groupby(range(len(words)), key=lambda at: at not in kept):
        if differs:
            places = list(group)
            start, stop = words[places[0]].start(), words[places[-1]].end()
            parts += [(text[end:start], False), (text[start:stop], True)]
            end = stop
    parts.append((text[end:], False))
    return list(filter(itemgetter(0), parts))


def cut_excerpt(stretches: list[Stretch], length: int) -> list[Stretch]:
    """Keep about `length` characters, spent on the differences and the text around them."""
    if sum(len(text) for text, _ in stretches) <= length:
        return stretches
    kept: list[Stretch] = []
    # One long difference must leave room for what comes after it.
    longest = length if len(stretches) == 1 else max(length // 3, 2 * _CONTEXT)
    for index, (text, differs) in enumerate(stretches):
        if length <= 0:
            return [*kept, (" …", False)]
        if not differs and len(stretches) > 1 and len(text) > 2 * _CONTEXT:
            opening, closing = text[:_CONTEXT], text[-_CONTEXT:] if index + 1 < len(stretches) else ""
            text = f"{opening} … {closing}" if index else f"… {closing}"
        room = min(length, longest)
        kept.append((text if len(text) <= room else f"{text[:room]} …", differs))
        length -= len(kept[-1][0])
    return kept
