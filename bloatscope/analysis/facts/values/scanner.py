"""Finds the values in a text in one pass: each word is looked up, and few are matched against patterns."""

from __future__ import annotations

import re

from bloatscope.analysis.facts.naming import ToolKind, classify_tool, make_wordset
from bloatscope.analysis.facts.values import when
from bloatscope.analysis.facts.values.contacts import read_address, read_code, read_email, read_phone
from bloatscope.analysis.facts.values.lexicon import CHOICES, FUNCTION_WORDS, NUMBER_WORDS, REQUEST_WORDS
from bloatscope.analysis.facts.values.model import Value, ValueKind, ValueMatch
from bloatscope.analysis.facts.values.numbers import read_number

_TOKEN = re.compile(r"[$€£¥₹#+(](?= ?\d)\S*+|#?\w++(?:[.+@/:-]++\w++)*+")
_PROPER = r"(?:(?:Dr|Mr|Mrs|Ms|St|Prof|[A-Z])\.(?= [A-Z])|[A-ZÀ-Þ][^\W\d_]*+(?:[-'’][^\W\d_]{2,}+)*+(?![\w@]|-\d))"
_NAME = re.compile(rf"{_PROPER}(?:(?:['’]s)?(?: (?:of|the|de|van|von|la|del|da|vs|&))? (?!I\b){_PROPER}){{0,7}}")
_LABELS = re.compile(r" (?:#|[A-Z]+-?\d)")
_LONG_ID = re.compile(r"\d{5}")
_PLAIN_ID = re.compile(r"[1-9]\d{5,}(?![\w.,:/-]\w| ?[€%]| [a-z]{3,7}s\b| (?:usd|eur|gbp|chf|yen|quid)\b)\b")
_STATE = re.compile(r", [A-Z]{2}\b")
_NAME_WORD = re.compile(r"[^\W_]+")
_NOT_IN_NAMES = {"the", "of", "s", "dr", "mr", "mrs", "ms", "prof"}
_NOT_NAMES = FUNCTION_WORDS | REQUEST_WORDS | make_wordset("id ids pm nope yep utc asap fyi hmm um uh ugh oops")
_OPTIONS = {first: sorted((it for it in CHOICES if it[0] == first), key=len, reverse=True) for first, *_ in CHOICES}
_UNITS = ("flat", "apt", "apartment", "suite", "unit")


def to_lower(text: str) -> str:
    """Return the text in lower case with every character in its place, which İ would not keep."""
    return text.replace("İ", "I").lower().replace("’", "'")


def _split_proper_name(text: str) -> tuple[str, ...]:
    found = _NAME_WORD.findall(to_lower(text))
    return tuple(word for word in found if word not in _NOT_IN_NAMES) or tuple(found)


def _opens_sentence(text: str, start: int) -> bool:
    """Tell whether a sentence starts here, so that a capital letter does not make a name."""
    before = text[max(0, start - 8) : start].rstrip(" *_\"'(“")
    return not before or (before[-1] in ".!?\n-•" and not before.endswith(("Dr.", "Mr.", "Ms.", "Mrs.", "St.")))


def scan(text: str) -> list[ValueMatch]:
    lower = to_lower(text)
    values: list[ValueMatch] = []
    end = 0
    for token in _TOKEN.finditer(lower):
        start, word = token.start(), token[0]
        if start < end:
            continue
        if not word.isalpha():
            found = _read_mixed(text, lower, start, word)
        elif word in _OPENERS or word in _OPTIONS or (text[start] != word[0] and word not in _NOT_NAMES):
            found = _read_from_word(text, lower, start, word)
        else:
            continue
        if found:
            values.append(found)
            end = found.end
            if found.value.sort is ValueKind.DATE and lower.startswith("t", end):
                values += filter(None, [_read_first(when.FROM_NUMBER_WORD, lower, end + 1)])
    return values


_OPENERS = {*when.FROM_WORD, *NUMBER_WORDS, *_UNITS}


def _read_first(readers: list[when.Reader], lower: str, start: int) -> ValueMatch | None:
    for pattern, read in readers:
        if (match := pattern.match(lower, start)) and (value := read(match)):
            return ValueMatch(start, match.end(), value)
    return None


def _read_mixed(text: str, lower: str, start: int, word: str) -> ValueMatch | None:
    if "@" in word:
        return read_email(text, start)
    if word[0] in "$€£¥₹":
        return read_number(lower, start)
    if word[0] in "+(":
        return read_phone(text, start) or (_read_from_digit(text, lower, start + 1) if word[0] == "(" else None)
    if word[0].isdigit():
        return _read_from_digit(text, lower, start)
    if (head := word.split("-")[0]).isalpha() and word.replace("-", "").isalpha():
        return _read_from_word(text, lower, start, head)
    return read_code(text, start, grouped=True) or read_code(text, start)


def _read_from_digit(text: str, lower: str, start: int) -> ValueMatch | None:
    """Read the value that starts at a digit."""
    if lower[max(0, start - 6) : start].rstrip(" ")[-1:] in ("\n", "") and lower.startswith((". ", ") "), start + 1):
        return None
    if _PLAIN_ID.match(lower, start):
        return read_code(text, start)
    found = (
        _read_first(when.FROM_DIGIT, lower, start)
        or read_address(text, start)
        or read_phone(text, start)
        or read_code(text, start, grouped=True)
    )
    if found:
        return found
    if lower.endswith(("ending ", "ending in ", "ending with ", "ends in ", "ends with "), 0, start):
        return read_code(text, start)
    number = read_number(lower, start)
    long_id = _LONG_ID.match(lower, start) and not (number and "money" in number.value.units)
    return read_code(text, start) if long_id or not number else number


def _read_from_word(text: str, lower: str, start: int, word: str) -> ValueMatch | None:
    if word in when.FROM_WORD and (found := _read_first(when.FROM_WORD[word], lower, start)):
        return found
    if word in NUMBER_WORDS:
        return _read_first(when.FROM_NUMBER_WORD, lower, start) or read_number(lower, start)
    if word in _UNITS and (found := read_address(text, start)):
        return found
    capital = text[start] != word[0]
    if capital and word in ("usd", "eur", "gbp", "chf") and (found := read_number(lower, start)):
        return found
    name = _read_name(text, start, word) if capital and word not in _NOT_NAMES else None
    choice = _read_choice(lower, start, word) if word in _OPTIONS else None
    return choice if choice and (not name or choice.end >= name.end) else name


def _read_name(text: str, start: int, word: str) -> ValueMatch | None:
    match = _NAME.match(text, start)
    if not match or len(match[0]) < 2 or word in when.FROM_WORD:
        return None
    end = match.end()
    if classify_tool(word) is not ToolKind.UNKNOWN and _opens_sentence(text, start):
        return None
    if text[end : end + 3].lstrip(". ")[:1].isdigit() and (
        found := read_address(text, start) or read_code(text, start, grouped=True)
    ):
        return found
    words = _split_proper_name(match[0])
    if words[-1] in ("id", "ids", "number") or text.endswith("No ", 0, start) or _LABELS.match(text, end):
        return None
    if words[-1] in when.FROM_WORD and len(words) > 1 and " " in match[0]:
        end, words = start + match[0].rindex(" "), words[:-1]
    state = _STATE.match(text, end)
    return ValueMatch(start, state.end() if state else end, Value(ValueKind.NAME, words))


def _read_choice(lower: str, start: int, word: str) -> ValueMatch | None:
    for option in _OPTIONS[word]:
        end = start + len(phrase := " ".join(option))
        if lower[start:end].replace("-", " ") == phrase and not lower[end : end + 1].isalnum():
            return ValueMatch(start, end, Value(ValueKind.CHOICE, option, frozenset({CHOICES[option]})))
    return None
