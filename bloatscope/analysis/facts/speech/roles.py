"""Whose value a mention is: billing or shipping, start or end, mine or my sister's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from bloatscope.analysis.facts.naming import singular, wordset
from bloatscope.analysis.facts.values.lexicon import FUNCTION_WORDS, REQUEST_WORDS
from bloatscope.analysis.facts.values.model import CONTACTS, ValueKind

Tags = dict[str, str]
"""For each contrast that the wording takes a side in, the side."""

_OCCASION = "occasion"
_APART = {"birth", "sender"}
"""These differ even from a value that has no stated role."""
_WHEN = {
    "start": r"start\w*|begin\w*|check\w*[ -]?in|pick\w*(?: \w+)?[ -]?up|depart\w*|outbound|onward|from|opens?",
    "end": r"end|ends|ending|finish\w*|check\w*[ -]?out|drop\w*(?: \w+)?[ -]?off|return\w*|inbound|through"
    r"|(?<!wait )(?<!off )(?<!postpone )(?<!delay )(?<!it )(?:until|till)"
    r"|com\w+ back|closes?",
}
_PURPOSE = {
    "billing": r"bill\w*|invoic\w*|card|statements?|receipts?",
    "shipping": r"ship\w*|deliver\w*|parcel|package|courier|drop[ -]?off|destination",
    "pickup": r"pick[ -]?up|collect\w*|origin",
    "return": r"returns?",
}
_LINE = {"home": r"home|personal|private", "work": r"work|office|business|desk", "mobile": r"mobile|cell", "fax": "fax"}
_SIDES = {
    ValueKind.DATE: {"when": _WHEN, _OCCASION: {"birth": r"birth\w*|born|dob", "expiry": r"expir\w+"}},
    ValueKind.TIME: {"when": _WHEN},
    ValueKind.ADDRESS: {"purpose": _PURPOSE},
    ValueKind.EMAIL: {"line": _LINE, "purpose": {"billing": _PURPOSE["billing"], "login": r"log ?in|sign[ -]?in"}},
    ValueKind.PHONE: {"line": _LINE},
    ValueKind.NUMBER: {
        "limit": {"minimum": r"min|minimum|at least|floor", "maximum": r"max|maximum|at most|ceiling"},
        "part": {"unit": r"each|per|apiece|unit", "total": r"total|altogether|overall"},
    },
}
_PATTERNS = {
    sort: {
        contrast: re.compile("|".join(rf"\b(?P<{side}>{pattern})\b" for side, pattern in sides.items()))
        for contrast, sides in contrasts.items()
    }
    for sort, contrasts in _SIDES.items()
}
_OWNER = re.compile(r"\b(?!(?:it|that|let|there|here|what|he|she|who|today|tomorrow)')([a-z]+)'s\b|\b(my|our) (?=\w)")
_SENDER = re.compile(r"\b(?:c[ao]mes?|coming|going|goes|sent|call|message|text|e-?mail|letter) from $")
_COMPLEMENT = re.compile(r" of (?:the )?(?!us\b|th)(\w+)")
_NOUNS = r"((?:[a-z][\w'-]* ){1,4}?)"
_SUBJECT = re.compile(
    rf"{_NOUNS}(?:is|are|was|were|has|have|will|should|must|needs?|can|moved|changed|starts?|begins?|ends?|comes?|goes"
    r"|went|costs?|lands?|leaves|arrives?|runs?|expires?|closes?|opens?|lives?)\b"
)
_OBJECT = re.compile(
    rf"\b(?:change|move|set|update|make|push|switch|raise|lower|bump|shift|reschedule|increase|reduce|put|send|schedule"
    rf"|book|have|got) (?:the|my|our|his|her|their|a|an) {_NOUNS}(?:to|for|at|on|from|of|by|$)"
)
_LABEL = re.compile(r"[\W\d]*((?:[a-z][\w'-]* ){0,2}[a-z][\w'-]*)\**:\** $")
_CONTENT = re.compile(r"[a-z]{2,}")
GENERIC = wordset(
    "date day time address email mail phone number amount total figure value name count quantity sum price cost "
    "one plan id code headcount numbers"
)
"""Words for a kind of value, which do not tell one fact from another."""
_EMPTY = FUNCTION_WORDS | REQUEST_WORDS


def tags_of(sort: ValueKind, before: str, after: str) -> Tags:
    """The nearest wording before the value decides, or failing that the nearest after it."""
    tags = {}
    for contrast, pattern in _PATTERNS.get(sort, {}).items():
        earlier = list(pattern.finditer(before))
        match = earlier[-1] if earlier else pattern.search(after) if contrast != "when" else None
        if match and match.lastgroup:
            tags[contrast] = match.lastgroup
    if sort is ValueKind.NUMBER and (counted := _COMPLEMENT.match(after)):
        tags["of"] = counted[1]
    if sort in CONTACTS and (owners := _OWNER.findall(before)):
        tags["owner"] = owners[-1][0] or "own"
    if sort in CONTACTS and _SENDER.search(before):
        tags[_OCCASION] = "sender"
    return tags


def way_of(before: str) -> Tags:
    """For a name: from the word before it, or from an argument's name."""
    if before.endswith("from ") or before.startswith(("origin", "from ")):
        return {"way": "origin"}
    return {"way": "destination"} if before.endswith(" to ") or before.startswith("destin") else {}


def conflict(one: Tags, other: Tags) -> bool:
    if one.get(_OCCASION) != other.get(_OCCASION) and not _APART.isdisjoint((one.get(_OCCASION), other.get(_OCCASION))):
        return True
    return any(other.get(contrast, side) != side for contrast, side in one.items())


def agreement(one: Tags, other: Tags) -> int:
    return sum(other.get(contrast) == side for contrast, side in one.items())


def subject_of(before: str, lead: str) -> tuple[str, ...]:
    """What the clause says the value is of: "late fee" in "the late fee is", "move the late fee to" or "late fee:"."""
    if before.lstrip().startswith(("the one ", "that one ")):
        return ()
    match = _LABEL.fullmatch(lead) or _OBJECT.search(before) or _SUBJECT.search(before)
    return tuple(content(match[1])) if match and not match[1].endswith(" one ") else ()


def content(text: str) -> Iterable[str]:
    return (word for word in _CONTENT.findall(text) if word not in _EMPTY)


def stems(words: Iterable[str]) -> set[str]:
    """Enough of each word for deliver and delivery, or meet and meeting, to be one."""
    return {_stem(word) for word in words if word not in GENERIC}


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    stem = singular(word).removesuffix("ing").removesuffix("ed")[:5].rstrip("e")
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem
