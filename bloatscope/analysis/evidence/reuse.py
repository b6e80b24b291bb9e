"""Finds the last reply that may still draw on each tool result.

Unlike `Provenance`, which looks for proof of use, this gives a result the benefit of the doubt: a term of a reply
counts for every result that holds it. Only one that many hold, such as a template's, counts for the newest alone.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator

from msgspec import Struct

from bloatscope.analysis.evidence.provenance import weigh_word
from bloatscope.analysis.evidence.references import References
from bloatscope.text.terms import Terms, extract_terms, is_figure, is_value
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role

_LABEL = re.compile(r'": ?"([A-Za-z]{3,20})"')
_CAMEL_CASE = re.compile(r"\b[A-Z]?[a-z]+[A-Z]\w+")
_MOST_HOLDERS = 8
# A reply with this much of a result's vocabulary may build on it, however common each word is.
_FEWEST_SHARED = 25
_SHARED_SHARE = 0.15
_RESULTS_COMPARED = 100


class _Result(Struct, frozen=True):
    position: int
    terms: Terms
    telling: Terms
    """Any one of these shows use."""
    words: Terms
    """It takes several of these."""


def find_last_uses(ledger: Ledger, references: References, results: Container[int]) -> dict[int, int]:
    """Map each of `results` that is used at all to the position of the last reply that uses it."""
    spoken = references.spoken
    values = frozenset(filter(is_value, spoken))
    # Words that the agent had without a result: from its instructions, and from the conversation so far.
    instructed: set[str] = set()
    conversed: set[str] = set()
    holders: dict[str, dict[str, list[_Result]]] = defaultdict(lambda: defaultdict(list))
    recent: dict[str, deque[_Result]] = defaultdict(lambda: deque(maxlen=_RESULTS_COMPARED))
    last: dict[int, int] = {}
    for position, block in enumerate(ledger.run.blocks):
        if position in results:
            held = references.terms(position) & spoken
            # A name that the agent asked by, such as a file's, is not something that the result told it.
            asked = references.terms(ledger.partner[position]) if position in ledger.partner else frozenset()
            telling = ((held & values) | _extract_names(block.text, conversed)) - {t for t in asked if not is_figure(t)}
            result = _Result(position, references.terms(position), telling, held - instructed - conversed)
            for thread in {stay.thread for stay in ledger.lifetimes.stays[position]}:
                recent[thread].append(result)
                for term in held:
                    holders[thread][term].append(result)
        elif number := references.authors.get(position):
            written, thread = references.terms(position), ledger.run.call(number).thread
            last.update(dict.fromkeys(_find_sources(written, holders[thread], recent[thread]), position))
            conversed |= written
        elif block.kind is not Kind.TOOL_RESULT:
            known = instructed if block.role is Role.SYSTEM else conversed
            known |= references.terms(position) & spoken
    return last


def _extract_names(text: str, conversed: set[str]) -> Terms:
    """Extract words that are as telling as an id: the whole of a field, such as a tier, or a name in code."""
    if labels := _LABEL.findall(text):
        return extract_terms(" ".join(labels)) - conversed
    return extract_terms(" ".join(_CAMEL_CASE.findall(text)))


def _find_sources(written: Terms, holders: dict[str, list[_Result]], recent: Iterable[_Result]) -> Iterator[int]:
    words: dict[int, int] = defaultdict(int)
    for term in holders.keys() & written:
        for result in holders[term] if len(holders[term]) <= _MOST_HOLDERS else holders[term][-1:]:
            if term in result.telling:
                yield result.position
            elif term in result.words:
                count = words[result.position] = words[result.position] + 1
                if count * weigh_word(result.terms) >= 1 or 2 * count > len(written):
                    yield result.position
    for result in recent if len(written) >= 2 * _FEWEST_SHARED else ():
        if len(written & result.terms) >= max(_FEWEST_SHARED, _SHARED_SHARE * len(result.terms)):
            yield result.position
