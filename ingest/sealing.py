"""Keeps a pattern to mask without keeping the secret, where the pattern is the secret itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from ingest.jsonio import digest, dumps, loads
from ingest.redaction import Redactor

# A dot inside a word is taken for itself, as people type it in an address or a host name.
_LITERAL = re.compile(r"(?P<before>\\b)?(?P<text>(?:\\\W|\b\.\b|[^\\^$*+?{}\[\]|().])+)(?P<after>\\b)?")
_cached_redactor = lru_cache(maxsize=8)(Redactor)


class SealedText(Struct, frozen=True, order=True, array_like=True):
    """Enough of a text to know it again: its ends, its length and its hash, as JSON spells it."""

    first: str
    last: str
    length: int
    digest: str
    before: str = ""
    after: str = ""
    """The word boundaries that its pattern had."""

    def find_patterns(self, document: str) -> Iterator[str]:
        first, last = re.escape(self.first), re.escape(self.last)
        for found in set(re.findall(f"(?={first})(?=(.{{{self.length}}})(?<={last}))", document)):
            if digest(found) == self.digest:
                yield self.before + re.escape(loads(f'"{found}"')) + self.after


def seal_patterns(patterns: Sequence[str]) -> tuple[tuple[str, ...], tuple[SealedText, ...]]:
    """Parts the patterns that describe a shape from those that spell out texts, and seals the latter."""
    shapes, sealed = [], []
    for pattern in patterns:
        literals = [_LITERAL.fullmatch(choice) for choice in pattern.split("|")]
        if not all(literals):
            shapes.append(pattern)
            continue
        for found in filter(None, literals):
            text = dumps(re.sub(r"\\(\W)", r"\1", found["text"]))[1:-1]
            edges = found["before"] or "", found["after"] or ""
            sealed.append(SealedText(text[0], text[-1], len(text), digest(text), *edges))
    return tuple(shapes), tuple(sealed)


def build_redactor(patterns: Sequence[str], sealed: Sequence[SealedText], spell: Callable[[], str]) -> Redactor:
    """`spell` gives what is to be masked as JSON, in which the sealed texts are looked for."""
    document = spell() if sealed else ""
    found = {pattern for text in sealed for pattern in text.find_patterns(document)}
    return _cached_redactor((*patterns, *sorted(found)))
