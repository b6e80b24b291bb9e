"""Finds the ids, paths and names in code that a later call may have to spell exactly."""

from __future__ import annotations

import re

from bloatscope.trims.memo import remember

_WORD = re.compile(r"[\w#/~](?:[\w./#@+-]|:(?=//)|(?<=\d):(?=\d))*+")
_PLAIN = re.compile(r"[^\W\d_]+(?:[-.:+][^\W\d_]+)*|[\d.:]{1,4}|\d+\.\d+")
_FILE_OR_MODULE = re.compile(r"\w{2}\.[a-z]{1,4}$|[a-z]\.[a-z]+\.[A-Za-z]")
_LINE_NUMBER = re.compile(r"(?<=\.[a-z]{2})-\d+(?:-.*|$)")
_SHORTEST, _LONGEST = 5, 200


@remember
def find_identifiers(text: str) -> tuple[str, ...]:
    """List them once each, in order. Words, small numbers and amounts are left out."""
    words = [
        word.rstrip("./#@+-") for word in dict.fromkeys(_WORD.findall(text.replace("\\n", " ").replace("\\t", " ")))
    ]
    found = (
        _LINE_NUMBER.sub("", word) if "/" in word else word for word in words if _SHORTEST <= len(word) <= _LONGEST
    )
    return tuple(dict.fromkeys(word for word in found if not _PLAIN.fullmatch(word) or _FILE_OR_MODULE.search(word)))
