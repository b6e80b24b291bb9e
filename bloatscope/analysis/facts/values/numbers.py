"""Reads amounts of money, percentages and counts, with what they count, from lower-case text."""

from __future__ import annotations

import re

from bloatscope.analysis.facts.naming import make_singular
from bloatscope.analysis.facts.values import lexicon
from bloatscope.analysis.facts.values.lexicon import FUNCTION_WORDS, NUMBER_WORDS, REQUEST_WORDS
from bloatscope.analysis.facts.values.model import MONEY, PERCENT, Value, ValueKind, ValueMatch

_SCALES = {"hundred": 100, "thousand": 1000, "k": 1000, "grand": 1000, "million": 10**6, "dozen": 12}
_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
_NUMBER = re.compile(
    r"(?P<sign>[$€£¥₹] ?|(?:usd|eur|gbp|chf) )?"
    r"(?:(?P<digits>\d{1,3}(?:[,.'\u202f]\d{3}){1,5}(?:[.,]\d\d?)?(?!\d)|\d{1,15}(?:[.,]\d\d?(?!\d)|\.\d{1,9})?)"
    r"(?P<scale>k\b| (?:hundred|thousand|million|grand|dozen)\b)?"
    rf"|(?P<words>(?:{_WORD})\b(?:(?:[ -]|(?<=ed) and |(?<=nd) and )(?:{_WORD}|hundred|thousand|million|dozen)\b)*))"
    r"(?:(?P<money> ?(?:€|(?:dollars?|bucks|euros?|quid|usd|eur|gbp|chf|yen|rupees)\b))"
    r"|(?P<percent> ?(?:%|per ?cent\b))|(?P<glued>[a-z]{1,3}\b)|(?![\w/]|[.:-]\d))"
)
_COUNTED = re.compile(r"[ -]([a-z]+)(?:[ -]([a-z]+))?(?: ([a-z]+))?")
_LABEL = re.compile(r"(?<![a-z_])([a-z_]++)(?: (?:number|no\.|is|was|to|of|at|be)|:| ?=)? #?$")
_NOT_A_COUNT = re.compile(r"\b(?:the|this|that|another|other|which|any|no|a|an|each|some|every)(?: \w+)? $")
_HEAD_COUNT = re.compile(r"\b(?:(?:table|reservations?|booking|party|group) (?:for|of)|there (?:are|will be)|we are) $")
_CLASSES = {
    "people": lexicon.PEOPLE,
    "duration": lexicon.DURATIONS,
    "length": lexicon.STAYS,
    "size": lexicon.SIZES,
    "weight": lexicon.WEIGHTS,
}
_CLASS_OF = {word: name for name, members in _CLASSES.items() for word in members}
_GLUED = {*lexicon.DURATIONS, *lexicon.SIZES, *lexicon.WEIGHTS, "x", "m", "cm", "mm", "km", "ml", "mg", "l", "w", "v"}


def read_number(text: str, start: int) -> ValueMatch | None:
    match = _NUMBER.match(text, start)
    if not match or (match["glued"] and match["glued"] not in _GLUED):
        return None
    number = _parse_digits(match["digits"]) if match["digits"] else _parse_words(match["words"])
    number *= _SCALES[match["scale"].strip()] if match["scale"] else 1
    end = match.end()
    if match["sign"] or match["money"] or match["percent"]:
        return ValueMatch(
            start, end, Value(ValueKind.NUMBER, number, frozenset({PERCENT if match["percent"] else MONEY}))
        )
    counted = [match["glued"]] if match["glued"] else []
    if not counted and (following := _COUNTED.match(text, end)):
        for group, word in enumerate(following.groups(), 1):
            if not word or word in FUNCTION_WORDS or word in REQUEST_WORDS:
                break
            counted.append(make_singular(word))
            end = following.end(group)
            if counted[-1] != word or word in _CLASS_OF:
                break
    before = text[max(0, start - 30) : start]
    if match["words"] == "one" and (
        counted[:1] in (["way"], ["moment"], ["last"])
        or _NOT_A_COUNT.search(before)
        or not (counted or before.endswith(("for ", "just ", "only ", "to ", "it ")))
        or text.startswith((" with", " that", " which", " of", " in "), end)
    ):
        return None
    if not counted:
        if _HEAD_COUNT.search(before) or text.startswith(" of us", end):
            counted = ["people"]
        elif (label := _LABEL.search(before)) and label[1] not in FUNCTION_WORDS and label[1] not in REQUEST_WORDS:
            return ValueMatch(
                start,
                end,
                Value(ValueKind.NUMBER, number, frozenset({"#" + make_singular(label[1]), make_singular(label[1])})),
            )
    return ValueMatch(start, end, Value(ValueKind.NUMBER, number, _list_units(counted)))


def _list_units(counted: list[str]) -> frozenset[str]:
    """Return each word, its class, and the words joined, so that "bed rooms" match bedrooms."""
    return frozenset((*counted, *(_CLASS_OF[word] for word in counted if word in _CLASS_OF), "".join(counted))) - {""}


def _parse_digits(digits: str) -> float:
    """Parse 1,250.50 and 1.250,50 alike. A single point before three digits is a decimal point."""
    if digits.isdigit():
        return float(digits)
    *whole, last = re.split(r"[,.'\u202f]", digits)
    if not whole or (len(last) == 3 and (len(whole) > 1 or "." not in digits)):
        return float("".join((*whole, last)))
    return float(f"{''.join(whole)}.{last}")


def _parse_words(text: str) -> float:
    total = part = 0
    for word in re.findall(r"[a-z]+", text):
        if word in ("thousand", "million"):
            total, part = total + part * _SCALES[word], 0
        else:
            part = part * _SCALES.get(word, 1) + NUMBER_WORDS.get(word, 0)
    return float(total + part)
