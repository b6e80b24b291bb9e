"""Tells a reply that relies on an old value from one that only talks about it. It reads lower-case English."""

from __future__ import annotations

import re


def _match_any(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})(?!\w)")


_CHANGE = (
    r"(?:chang|mov|updat|reschedul|rais|increas|reduc|decreas|revis|postpon|upgrad|downgrad|renam|replac)(?:e|ed|ing)"
    r"|(?:switch|push|bump|shift|lower|extend|amend|adjust|redirect|reassign|shorten|rebook|delay)(?:ed|ing)?"
    r"|swap(?:ped)?|corrected|modify|(?:go|gone|went) (?:up|down)|cut"
)
PAST = _match_any(
    r"used to|previous(?:ly)?|former(?:ly)?|earlier|original(?:ly)?|initial(?:ly)?|old|prior|ago|already",
    r"last (?:time|year|month|week)|was(?! born)|were|had",
)
LOOKING_BACK = _match_any(r"original|previous|old|before|cancell?ed|removed|replaced|exchanged|history")
"""Above a list, it makes the whole list an account of the past."""
_CONTRAST = _match_any(
    _CHANGE,
    r"instead|rather than|not|no longer|\w+n't|remov\w+|cancel\w*|ignor\w+|disregard\w*|discard\w*|supersed\w+",
    r"nothing|never|delet\w+|releas(?:ed|ing)|dropp\w+|cleared|void\w*|unsubscrib\w+|scrapp\w+|withdr\w+|freed",
    r"typo|wrong|refund\w*|exchang\w+|differen\w+|unavailable|sorry|unable|but|however|although|keep|if|or|back",
    r"uninstall\w*|rm|before(?= (?:the|your?|we|i|it|that|this)\b|[^ ]|$)",
)
_CHANGED_TO = re.compile(rf"\b(?:{_CHANGE})\b((?:(?! from | back )[^,;]){{0,60}}) to(?: the)?[ :\"'*`]*$")
SENTENCE_BREAK = re.compile(r"[.!?]\s|\n|\\n|。")
_LONGEST_SENTENCE = 300


def find_sentence(lower: str, start: int, end: int) -> tuple[str, str]:
    """Return the rest of a stretch's sentence, before it and after it."""
    lead = SENTENCE_BREAK.split(lower[max(0, start - _LONGEST_SENTENCE) : start])[-1]
    return lead, SENTENCE_BREAK.split(lower[end : end + _LONGEST_SENTENCE], 1)[0]


def is_discussed(lower: str, start: int, end: int) -> bool:
    """Tell whether the value is only talked about. "I have changed it to" the value does use it."""
    lead, tail = find_sentence(lower, start, end)
    wording = _CHANGED_TO.sub(r"\1", lead) + " " + tail
    return bool(_CONTRAST.search(wording) or PAST.search(wording))
