"""Finds the stretches of a passage that may be values, generously: the pair scorer decides which of them matter."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.vocabulary import MEANING, WORD_WIDTH, Floats, Vocabulary
from bloatscope.analysis.facts.values.model import WORDS, Value, ValueKind
from bloatscope.analysis.facts.values.scanner import scan
from bloatscope.text.fields import Stretch

_KINDS = {kind: WORD_WIDTH + index for index, kind in enumerate(ValueKind)}
TAGGER_WIDTH = WORD_WIDTH + len(_KINDS) + 1
_LEAST_SCORES = (-4.0, -2.4)
"""The log odds from which a word may be a value: in a short remark, where looking is cheap, and in a longer text."""
_WORDS_OF_A_REMARK = 40
_MOST_WORDS = 8
_NEIGHBOURS = 5
_PART_OF_A_VALUE = re.compile(r"[\w$€£¥₹%#+]")
_RUN = re.compile(r"(\d)+|([^\W\d])+")


class Words(NamedTuple):
    stretches: list[Stretch]
    inputs: Floats
    """A row for each word: its vector, then the kind of value that it is part of by the English patterns."""
    typed: dict[tuple[int, int], Value]
    """The dates, amounts, addresses and so on, by their first and last word."""


class Mention(NamedTuple):
    first: int
    last: int
    """Indexes of words."""
    start: int
    end: int
    text: str
    value: Value | None
    shape: str
    before: str
    after: str
    """The words on either side."""


@dataclass(frozen=True, slots=True)
class ParsedText:
    inputs: Floats
    stems: list[str]
    mentions: list[Mention]
    vectors: Floats
    """For each mention three unit vectors: of its own words, of the words around it, and of the whole passage."""


def read_words(text: str, vocabulary: Vocabulary) -> Words:
    stretches = vocabulary.split(text)
    inputs = np.zeros((len(stretches), TAGGER_WIDTH), np.float32)
    inputs[:, :WORD_WIDTH] = [vocabulary.embed(text[start:end]) for start, end in stretches]
    starts, ends = zip(*stretches, strict=True)
    typed = {}
    for start, end, value in scan(text):
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        inputs[first : last + 1, _KINDS[value.sort]] = inputs[first, -1] = 1
        if value.sort not in WORDS and first <= last:
            typed[first, last] = value
    return Words(stretches, inputs, typed)


def parse_text(text: str, vocabulary: Vocabulary, tag: Callable[[Floats], Floats]) -> ParsedText:
    """`tag` gives each word two scores: for being part of a value, and for continuing the word before it."""
    words = read_words(text, vocabulary)
    spelt = [*(text[start:end].lower() for start, end in words.stretches), ""]
    mentions = []
    for first, last in _find_spans(words, spelt, tag(words.inputs)):
        start, end = words.stretches[first][0], words.stretches[last][1]
        said, value = text[start:end], words.typed.get((first, last))
        shape = _RUN.sub(lambda run: "9" if run[1] else "A" if run[0][0].isupper() else "a", said)
        mentions.append(Mention(first, last, start, end, said, value, shape, spelt[first - 1], spelt[last + 1]))
    return ParsedText(words.inputs, [word[:5] for word in spelt[:-1]], mentions, _pool_vectors(words.inputs, mentions))


def _find_spans(words: Words, spelt: list[str], scores: Floats) -> list[tuple[int, int]]:
    """Grow a span from each likely word, the likeliest first. A typed value is always a span, or lies inside one."""
    count, valued, joined = len(scores), scores[:, 0].tolist(), (scores[:, 1] > 0).tolist()
    least = _LEAST_SCORES[count > _WORDS_OF_A_REMARK]
    for first, last in words.typed:
        joined[first + 1 : last + 1] = [True] * (last - first)
        valued[first] = max(valued[first], least)
    for index in (index for index in range(count) if spelt[index][0] == "\n"):
        joined[index] = joined[min(index + 1, count - 1)] = False
    inside = {index for first, last in words.typed for index in range(first + 1, last + 1)}
    typed = inside | {first for first, _ in words.typed}
    free, spans = [True] * count, []
    for seed in sorted((at for at in range(count) if valued[at] >= least), key=lambda at: -valued[at]):
        if not free[seed]:
            continue
        first = last = seed
        while (
            last + 1 < count
            and free[last + 1]
            and joined[last + 1]
            and (last - seed < _MOST_WORDS or last + 1 in inside)
        ):
            last += 1
        while first and free[first - 1] and joined[first] and (last - first < _MOST_WORDS or first in inside):
            first -= 1
        free[first : last + 1] = [False] * (last + 1 - first)
        if worded := [at for at in range(first, last + 1) if _PART_OF_A_VALUE.match(spelt[at]) or at in typed]:
            spans.append((worded[0], worded[-1]))
    return sorted(spans)


def _pool_vectors(inputs: Floats, mentions: list[Mention]) -> Floats:
    sums = np.zeros((len(inputs) + 1, MEANING), np.float32)
    np.cumsum(inputs[:, :MEANING], axis=0, out=sums[1:])
    starts = np.array([mention.first for mention in mentions], int)
    ends = np.array([mention.last + 1 for mention in mentions], int)
    own = sums[ends] - sums[starts]
    near = sums[np.minimum(ends + _NEIGHBOURS, len(inputs))] - sums[np.maximum(starts - _NEIGHBOURS, 0)]
    vectors = np.stack([own, near - own, sums[-1] - own], axis=1)
    unit: Floats = vectors / (np.linalg.norm(vectors, axis=2, keepdims=True) + 0.01)
    return unit
