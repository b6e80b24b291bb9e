"""Finds a typed phrase in a run's text, the same way on every page."""

from __future__ import annotations

import json
import re
import unicodedata

_LONGEST = 300
_BEFORE, _AFTER = 60, 140
_SPACES = re.compile(r"\s+")
_ALIKE = {mark: marks for marks in ("'’‘\u02bc", '"“”„', "-\u2010\u2011–—") for mark in marks}
_QUOTED = re.compile('["“„]([^"“”„]+)["”“]')
# Between two words there may be a line break, as itself or as JSON writes it, and Markdown's marks of emphasis.
_GAP = "[*`]{0,3}(?:[\\s\u00a0\u202f\u3000]|\\\\[nrt])+[*`]{0,3}"


def split_phrase(typed: str) -> list[str]:
    """Split what was typed into words, without the quotation marks that people put around a phrase."""
    phrase = unicodedata.normalize("NFC", typed.strip()[:_LONGEST])
    return (quoted[1] if (quoted := _QUOTED.fullmatch(phrase)) else phrase).split()


def compile_phrase(typed: str) -> re.Pattern[str] | None:
    """Compile a search for these words in this order, whatever their case, spacing and style of quotes.

    DuckDB reads the result's `pattern` the same way. There is no result if nothing was typed.
    """
    words = ["".join(map(_write_character, word)) for word in split_phrase(typed)]
    return re.compile(f"(?i){_GAP.join(words)}") if words else None


def quote_match(text: str, search: re.Pattern[str]) -> tuple[str, str, str]:
    """Return the first match with the words before and after it, all on one line."""
    start, end = found.span() if (found := search.search(text)) else (0, 0)
    before, after = text[max(0, start - _BEFORE) : start], text[end : end + _AFTER]
    before = "…" + re.sub(r"^\S{0,20}\s", "", before) if start > _BEFORE else before.lstrip()
    after += "…" * (end + _AFTER < len(text))
    return _SPACES.sub(" ", before), _SPACES.sub(" ", text[start:end]), _SPACES.sub(" ", after)


def _write_character(character: str) -> str:
    """Match a character or one like it, also where a tool's JSON holds it as an escape."""
    alike = _ALIKE.get(character) or {character, character.lower()[0], character.upper()[0]}
    escapes = {json.dumps(each)[1:-1] for each in alike} - set(alike)
    spellings = [re.escape(each) for each in (*_ALIKE.get(character, character), *sorted(escapes))]
    return f"(?:{'|'.join(spellings)})" if spellings[1:] else spellings[0]
