"""Reads dates and times of day, however they are written, from lower-case text."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from bloatscope.analysis.facts.values.lexicon import MONTHS, NUMBER_WORDS, WEEKDAYS
from bloatscope.analysis.facts.values.model import Day, Value, ValueKind

Reader = tuple[re.Pattern[str], Callable[[re.Match[str]], Value | None]]

_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + r"|sept)\b"
_WEEKDAY = "(?P<weekday>" + "|".join(WEEKDAYS) + r"|mon|tues?|wed|thu|thurs|fri)\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![:.]\d| ?[ap]m\b)"
_YEAR = r"(?:,? (?P<year>(?:19|20)\d\d)\b)?"
_LEAD = rf"(?:{_WEEKDAY},? (?:the )?)?"
_HOUR = r"(?P<hour>[012]?\d|" + "|".join(list(NUMBER_WORDS)[1:13]) + ")"
_CLOCK = (
    rf"(?:(?P<part>half|(?:a )?quarter|ten|twenty|five) (?P<side>past|to|after) )?{_HOUR}"
    r"(?:(?P<colon>[:.h])(?P<minute>[0-5]\d)(?::\d\d)?| (?P<said>thirty|fifteen|forty[- ]five))?(?!\d)"
    r"(?P<oclock> ?o['\"’ ]?clock)?"
)
_DAYPART = "morning|afternoon|evening|night"
_ZONE = r"(?:z\b| (?:utc|gmt|[ecmp][sd]?t|ces?t|bst|ist|jst)\b)?"
_MINUTES = {"half": 30, "quarter": 15, "a quarter": 15, "forty five": 45, "forty-five": 45, **NUMBER_WORDS}
_BEFORE_HOUR = ("at ", "around ", "by ", "until ", "till ")


def _read_date(match: re.Match[str]) -> Value | None:
    said = match.groupdict()
    name, weekday, relative = said.get("month"), said.get("weekday"), said.get("relative")
    month = None if not name else int(name) if name.isdigit() else _find_index(MONTHS, name) + 1
    day, year = (int(said[part]) if said.get(part) else None for part in ("day", "year"))
    if month and month > 12 and day:
        month, day = day, month
    if (month or 1) > 12 or (day or 1) > 31:
        return None
    year = year + 2000 if year and year < 100 else year
    swappable = bool(said.get("slash")) and (day or 0) <= 12
    index = _find_index(WEEKDAYS, weekday) if weekday else None
    if year and month and day and index is None and not swappable:
        with suppress(ValueError):
            index = date(year, month, day).weekday()
    relative = relative or said.get("week")
    relative = {"tonight": "today", "coming": "this"}.get(relative or "", relative)
    return Value(ValueKind.DATE, Day(year, month, day, index, relative, swappable))


def _find_index(names: tuple[str, ...], name: str) -> int:
    return next(at for at, full in enumerate(names) if full.startswith(name[:3]))


def _read_time(match: re.Match[str]) -> Value | None:
    said = match.groupdict()
    hour = int(said["hour"]) if said["hour"].isdigit() else NUMBER_WORDS[said["hour"]]
    half = said.get("half")
    daypart = said["daypart"]
    sure = half or daypart or said["oclock"] or said["colon"] in (":", "h") or said["side"] in ("past", "after")
    if not sure and "quarter" not in (said["part"] or ""):
        if not match.string.endswith(_BEFORE_HOUR, 0, match.start()) or said["hour"] == "one" or hour > 12:
            return None
        if said["colon"] or not _ENDS_PHRASE.match(match.string, match.end()):
            return None
    if hour > 24:
        return None
    minutes = hour * 60 + int(said["minute"] or _MINUTES.get(said["said"], 0))
    if said["part"]:
        minutes += _MINUTES[said["part"]] * (-1 if said["side"] == "to" else 1)
    if hour > 12 or said["hour"].startswith("0"):
        afternoon: bool | None = half == "p" or minutes % 1440 >= 720
    else:
        afternoon = half == "p" if half else daypart != "morning" if daypart else None
    return Value(ValueKind.TIME, (minutes % 720, afternoon))


_ENDS_PHRASE = re.compile(r"[.,!?;](?!\d)|$| (?:on|instead|please|then|for|and|in|with|tomorrow|today|tonight|not)\b")
_CLOCK_TIME: Reader = (
    re.compile(
        rf"{_CLOCK}(?: ?(?P<half>[ap])(?:m\b|\.m\b\.?))?"
        rf"(?: (?:in the|at|this) (?P<daypart>{_DAYPART}))?{_ZONE}(?![\w%])"
    ),
    _read_time,
)
_DAY_FIRST: Reader = (
    re.compile(rf"{_LEAD}(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?: of | |-){_MONTH}(?! (?:be|have|not)\b){_YEAR}"),
    _read_date,
)
_ORDINAL: Reader = (
    re.compile(
        rf"(?:{_WEEKDAY},? (?:the )?|(?<=the )|(?<=on )|(?=\w+ of ))(?P<day>[0-3]?\d)(?:st|nd|rd|th)\b"
        r"(?: of (?:this|the|next) month|(?! (?:floor|time|one|item|option|attempt|street|st|ave|avenue|row|of)\b))"
    ),
    _read_date,
)

FROM_DIGIT: list[Reader] = [
    (re.compile(r"(?P<year>(?:19|20)\d\d)[-/](?P<month>[01]\d)[-/](?P<day>[0-3]\d)(?![\d-])"), _read_date),
    (
        re.compile(
            r"(?P<month>[0-3]?\d)(?P<slash>[/.-])(?P<day>[0-3]?\d)(?P=slash)(?P<year>(?:19|20)\d\d|(?<=/)\d\d)\b"
        ),
        _read_date,
    ),
    _DAY_FIRST,
    _ORDINAL,
    _CLOCK_TIME,
]
FROM_NUMBER_WORD: list[Reader] = [_CLOCK_TIME]
_FROM_WEEKDAY: list[Reader] = [
    (re.compile(rf"{_LEAD}{_MONTH}\.? (?:the )?{_DAY}{_YEAR}"), _read_date),
    _DAY_FIRST,
    _ORDINAL,
    (
        re.compile(
            rf"(?:(?P<relative>next|this|coming) )?(?=\w+day\b){_WEEKDAY}(?:,? (?:of )?(?P<week>this|next) week)?"
        ),
        _read_date,
    ),
]
_FROM_MONTH: list[Reader] = [
    _FROM_WEEKDAY[0],
    (
        re.compile(rf"(?:(?<=in )|(?<=for )|(?<=to )|(?<=not )|(?<=of )|(?<=until ))(?=\w{{4}}){_MONTH}{_YEAR}"),
        _read_date,
    ),
]
_RELATIVE: list[Reader] = [(re.compile(r"(?P<relative>day after tomorrow|today|tonight|tomorrow)\b"), _read_date)]
_DAYPART_FIRST: list[Reader] = [(re.compile(rf"(?P<daypart>{_DAYPART}) (?:at )?{_CLOCK}\b"), _read_time)]
_NOON: list[Reader] = [
    (re.compile(r"noon|midday|midnight"), lambda match: Value(ValueKind.TIME, (0, "t" not in match[0])))
]

FROM_WORD: dict[str, list[Reader]] = {
    **{name[:size]: _FROM_MONTH for name in MONTHS for size in (3, 9)},
    "sept": _FROM_MONTH,
    **dict.fromkeys((*WEEKDAYS, "mon", "tue", "tues", "wed", "thu", "thurs", "fri"), _FROM_WEEKDAY),
    **dict.fromkeys(("next", "this", "coming"), _FROM_WEEKDAY[-1:]),
    **dict.fromkeys(("day", "today", "tonight", "tomorrow"), _RELATIVE),
    **dict.fromkeys(("noon", "midday", "midnight"), _NOON),
    **dict.fromkeys(("half", "quarter"), FROM_NUMBER_WORD),
    **dict.fromkeys(_DAYPART.split("|"), _DAYPART_FIRST),
}
