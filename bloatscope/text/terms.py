"""Extracts the words and values of a text, spelt so that two mentions of one thing compare equal."""

from __future__ import annotations

import re
import string
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import chain

Terms = frozenset[str]

_FILLERS = frozenset(
    """about above after again all also already and another any anything are because been before being below between
    both but can cannot could did does doing don done down during each either else even ever every few for from further
    get gets got had has have having hello help her here him his how however into isn its just know let like likely made
    make many may might more most much must need needs next none nor not now null off okay once one only onto other our
    out over own per please same see shall she should since some something still such sure than thank thanks that the
    their them then there these they this those though through too true false under until upon use used using very via
    want was way well were what when where whether which while who whom whose why will with within without would yes yet
    you your yours""".split()  # noqa: SIM905
)
_BREAKS = "".join(sorted(set(string.punctuation) - set("._,-"))).encode()
_TO_SPACES = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)|(?P<number>\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|\d+(?:\.\d+)?)(?![^\W{_UNSPACED}])"
    rf"|[^\W{_UNSPACED}]+"
)
_SENTENCE = re.compile(r"\S[^.!?\n。？！]*+(?:[.!?](?=\S)[^.!?\n。？！]*+)*+[.!?。？！]?")  # noqa: RUF001
_DOTTED_NAME = re.compile(r"[a-z_]\w+(?:\.[a-z_]\w+)+")
_LONG_ID = re.compile(rb"(?!\d{4}-\d\d-\d\d)(?=.*[a-z])(?=.*\d\d\d)\w{1,40}(?:-\w{1,40}){2,7}")
_LONGEST_TERM = 80
# Keeps the cache from pinning huge blocks in memory.
_LONGEST_CACHED = 30_000


def extract_terms(text: str) -> Terms:
    """Return the words in lower case, without fillers or endings. `$1,200.50` and `1200.5` give one term."""
    return _extract_cached(text) if len(text) <= _LONGEST_CACHED else _extract(text)


def is_value(term: str) -> bool:
    """Tell whether a term is an id, an amount or a name in code, which two texts seldom share by chance."""
    return len(term) >= 4 and not term.isalpha()


def is_figure(term: str) -> bool:
    """Tell whether a term is an id or an amount, as opposed to a word or a name in code."""
    return is_value(term) and "_" not in term and not _DOTTED_NAME.fullmatch(term)


def measure_coverage(wanted: Terms, found: Terms) -> float:
    """Return the share of `wanted` that `found` holds."""
    return len(wanted & found) / len(wanted) if wanted else 0.0


def measure_likeness(first: frozenset[Hashable], second: frozenset[Hashable]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0


def split_sentences(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Split at sentence ends and at line breaks."""
    return _SENTENCE.finditer(text, start)


def _extract(text: str) -> Terms:
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    tokens = set(text.lower().encode("utf-8", "ignore").translate(_TO_SPACES).split())
    return frozenset(chain.from_iterable(map(_split_token, tokens)))


_extract_cached = lru_cache(maxsize=4096)(_extract)


@lru_cache(maxsize=65_536)
def _split_token(token: bytes) -> tuple[str, ...]:
    token = token.strip(b".,-")
    if b"-" in token:
        terms = tuple(chain.from_iterable(map(_split_token, token.split(b"-"))))
        # A-1001 is not mentioned by scan-A-1001-7, which is an id of its own.
        return (token.decode(), *filter(str.isalpha, terms)) if _LONG_ID.fullmatch(token) else terms
    return (token.lstrip(b"0").decode() or "0",) if token.isdigit() else _normalise(token.decode())


def _normalise(token: str) -> tuple[str, ...]:
    # A file or a method, such as `store.py`.
    found = _DOTTED_NAME.findall(token) if "." in token and len(token) <= _LONGEST_TERM else []
    for match in _TERM.finditer(token):
        word = match[0]
        if match["unspaced"]:
            found += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
        elif match["number"]:
            number = word.replace(",", "")
            found.append((number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0") or "0")
        elif word.isalpha():
            found += [stem(word)] if len(word) > 2 and word not in _FILLERS else []
        elif len(word) <= _LONGEST_TERM:
            found += [word] if word.strip("_") else []
            found += [term for part in word.split("_") for term in _normalise(part)] if "_" in word else []
    return tuple(found)


def stem(word: str) -> str:
    """Strip the ending of a lower-case English word, so that `ships`, `shipped` and `shipping` compare equal."""
    for ending, instead in (("ies", "y"), ("ied", "y"), ("ss", "ss"), ("ing", ""), ("ed", ""), ("es", ""), ("s", "")):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            root = word.removesuffix(ending)
            doubled = ending in ("ing", "ed") and len(root) > 3 and root[-1] == root[-2] and root[-1] not in "lsfz"
            doubled |= ending in ("ing", "ed") and len(root) > 5 and root.endswith("ell")
            return (root[:-1] if doubled else root) + instead
    return word.removesuffix("e") if len(word) > 3 else word
