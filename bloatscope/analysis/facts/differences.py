"""Finds the values that differ between two versions of a text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from bloatscope.analysis.facts.naming import is_volatile, stem_all
from bloatscope.analysis.facts.values.lexicon import list_content_words
from bloatscope.analysis.facts.values.model import WORDS, ValueMatch, are_comparable, are_same
from bloatscope.analysis.facts.values.scanner import scan
from bloatscope.text.fields import Stretch

_WORD = re.compile(r"[$€£#]?\w+(?:[.,:/@'-]\w+)*%?")
_SENTENCE = re.compile(r"[^\s](?:[^\n.;!?]|[.;!?](?=\S))*")
_MOST_SENTENCES = 40
_LONGEST_SENTENCE = 500
_LONGEST_VALUE = 4
_ALIKE = 0.5


class TextChange(NamedTuple):
    old: Stretch
    new: Stretch
    label: str
    """The words that lead up to the value."""


def find_differences(old: str, new: str, subject: str) -> list[TextChange]:
    """Return the changed values. Sentences pair by their words, so a version may reorder and reword them."""
    before, after = ({match[0]: match.start() for match in _SENTENCE.finditer(text)} for text in (old, new))
    gone, came = (
        [
            (text, stem_all(list_content_words(text)))
            for text in one
            if text not in other and len(text) < _LONGEST_SENTENCE
        ]
        for one, other in ((before, after), (after, before))
    )
    if max(len(gone), len(came)) > _MOST_SENTENCES:
        return []
    alone = len(gone) == len(came) == 1
    scores = [(2 * len(a & b) / (len(a) + len(b) or 1), was, now) for was, a in gone for now, b in came]
    found: list[TextChange] = []
    used: set[str] = set()
    for score, was, now in sorted(scores, key=lambda entry: -entry[0]):
        if (score >= _ALIKE or alone) and was not in used and now not in used:
            used |= {was, now}
            found += [
                TextChange(_shift(one, before[was]), _shift(other, after[now]), label)
                for one, other, label in compare_lines(was, now)
            ]
    if not found and max(len(old), len(new)) < _LONGEST_SENTENCE and subject in old and subject in new:
        # Two short notes on one thing, in different words.
        pairs = _pair_typed_values(scan(old), scan(new), only_one=True)
        found = [TextChange(one, other, _find_label(old, one)) for one, other in pairs]
    return sorted(found)


def compare_lines(old: str, new: str) -> list[TextChange]:
    """Return the changed values, or nothing if the lines differ in more than their values."""
    values = scan(old), scan(new)
    pairs = list(_pair_typed_values(*values))
    for one, other in _pair_replaced_words(_list_words(old, values[0]), _list_words(new, values[1])):
        pairs.append((_widen(one, values[0]), _widen(other, values[1])))
    labelled = (TextChange(one, other, _find_label(old, one)) for one, other in dict.fromkeys(pairs))
    return [difference for difference in labelled if not is_volatile(difference.label.rpartition(" ")[2])]


def _pair_typed_values(
    old: list[ValueMatch], new: list[ValueMatch], *, only_one: bool = False
) -> Iterator[tuple[Stretch, Stretch]]:
    gone, came = (
        [
            one
            for one in these
            if one.value.sort not in WORDS and not any(are_same(one.value, other.value) for other in those)
        ]
        for these, those in ((old, new), (new, old))
    )
    for one in gone:
        others = [other for other in came if are_comparable(one.value, other.value)]
        rivals = sum(are_comparable(one.value, other.value) for other in gone)
        if others and not (only_one and (rivals > 1 or len(others) > 1 or one.value.units != others[0].value.units)):
            came.remove(others[0])
            yield (one.start, one.end), (others[0].start, others[0].end)


def _list_words(line: str, values: list[ValueMatch]) -> list[tuple[str, int, int]]:
    """List a line's words with a blank for each typed value, since those are compared as values."""
    typed = [("", start, end) for start, end, value in values if value.sort not in WORDS]
    words = [(word[0].lower(), *word.span()) for word in _WORD.finditer(line)]
    outside = [word for word in words if not any(start < word[2] and word[1] < end for _, start, end in typed)]
    return sorted(typed + outside, key=lambda word: word[1])


def _pair_replaced_words(
    before: list[tuple[str, int, int]], after: list[tuple[str, int, int]]
) -> list[tuple[Stretch, Stretch]]:
    matcher = SequenceMatcher(None, [word[0] for word in before], [word[0] for word in after], False)
    runs = [run[1:] for run in matcher.get_opcodes() if run[0] == "replace"]
    if matcher.ratio() < _ALIKE or any(max(b - a, d - c) > _LONGEST_VALUE for a, b, c, d in runs):
        return []
    return [((before[a][1], before[b - 1][2]), (after[c][1], after[d - 1][2])) for a, b, c, d in runs]


def _widen(stretch: Stretch, values: list[ValueMatch]) -> Stretch:
    touched = [(start, end) for start, end, _ in values if start < stretch[1] and stretch[0] < end]
    return min(start for start, _ in (stretch, *touched)), max(end for _, end in (stretch, *touched))


def _find_label(line: str, stretch: Stretch) -> str:
    clause = re.split(r"[,;|(] ?", line[: stretch[0]])[-1]
    if name := re.search(r"([\w.-]+)[\"']? ?[:=] ?[\"']?$", clause):
        return name[1]
    plain = [word for word in clause.lower().split() if word.strip(":").isalpha()]
    if words := list_content_words(" ".join(plain))[-2:]:
        return " ".join(words)
    if line.startswith("|") and (row := list_content_words(line[: stretch[0]])):
        return " ".join(row[:2])
    return "status" if line[slice(*stretch)].islower() else " ".join(list_content_words(line[stretch[1] :])[:2])


def _shift(stretch: Stretch, by: int) -> Stretch:
    return stretch[0] + by, stretch[1] + by
