"""Defines the kinds of value, and when two values are the same."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from typing import Any, NamedTuple


class ValueKind(Enum):
    """Each value is what people call it."""

    ADDRESS = "address"
    EMAIL = "e-mail address"
    PHONE = "phone number"
    DATE = "date"
    TIME = "time"
    NUMBER = "amount"
    CODE = "reference"
    NAME = "name"
    CHOICE = "choice"

    __hash__ = object.__hash__  # Enum's own is written in Python, and sorts are looked up for every value.


CONTACTS = (ValueKind.ADDRESS, ValueKind.EMAIL, ValueKind.PHONE)
WORDS = (ValueKind.NAME, ValueKind.CHOICE)
MONEY = "money"
PERCENT = "percent"
_SMALL = 31


class Day(NamedTuple):
    """As much of a date as was said."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    relative: str | None = None
    """`tomorrow`, or the `next` of `next Friday`."""
    swappable: bool = False
    """Written as 3/4, which is March or April."""


class Value(NamedTuple):
    sort: ValueKind
    parts: Any
    units: frozenset[str] = frozenset()
    """What a number counts, the shape of a code, or the set that a choice is from."""

    @property
    def label(self) -> str:
        """For a number that follows what it is of, as in "dock 7", that word. Among the units it has a # before it."""
        return next((unit[1:] for unit in self.units if unit[0] == "#"), "")


class ValueMatch(NamedTuple):
    start: int
    end: int
    value: Value


def are_same(one: Value, other: Value) -> bool | None:
    """Tell whether two values are the same, or return None where words cannot tell: "next Friday", "8 March"."""
    sort, a, b = one.sort, one.parts, other.parts
    if sort in WORDS:
        return other.sort in WORDS and (a == b or (ValueKind.NAME in (sort, other.sort) and _are_same_name(a, b)))
    if sort is not other.sort:
        return False
    if sort is ValueKind.NUMBER:
        # The word before a number is a weak sign of what it counts, and a large one seldom recurs by chance.
        return a == b and (
            are_comparable(one, other) or ((a > _SMALL or a % 1 > 0) and bool(one.label and other.label))
        )
    if sort is ValueKind.DATE:
        return _are_same_day(a, b)
    if sort is ValueKind.PHONE:
        return bool(a.endswith(b) or b.endswith(a))
    if sort in (ValueKind.TIME, ValueKind.ADDRESS):
        return all(x == y or x is None or y is None for x, y in zip(a, b, strict=True))
    return bool(a == b)


def find_bucket(value: Value) -> Hashable:
    """Return what all the spellings of a typed value share."""
    if value.sort is ValueKind.DATE:
        day = value.parts
        return value.sort, day.day or (day.weekday, day.month, day.relative if day.weekday is None else None)
    if value.sort in (ValueKind.TIME, ValueKind.ADDRESS):
        return value.sort, value.parts[0]
    return value.sort, value.parts[-7:] if value.sort is ValueKind.PHONE else value.parts


def are_comparable(one: Value, other: Value) -> bool:
    """Tell whether one could take the other's place: rooms for rooms, but not nights for rooms."""
    if one.sort is not other.sort:
        return one.sort in WORDS and other.sort in WORDS
    return not one.units or not other.units or not one.units.isdisjoint(other.units)


def _are_same_day(a: Day, b: Day) -> bool | None:
    if a.day and b.day:
        if a.year and b.year and a.year != b.year:
            return False
        if (a.swappable or b.swappable) and (a.day, a.month) == (b.month, b.day):
            return True
        return a.day == b.day and (a.month == b.month or not a.month or not b.month)
    if a.weekday is not None and b.weekday is not None:
        return a.weekday == b.weekday and (a.relative == b.relative or not a.relative or not b.relative)
    if a.month and b.month:
        return a.month == b.month
    if a.relative and b.relative and not (a.day or b.day):
        return a == b
    return None


def _are_same_name(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    """Tell whether one name is the other shortened: Ana for Ana Silva, San Fran or SF for San Francisco."""
    if a[0][0] != b[0][0] and a[0] not in b and b[0] not in a:
        return False
    short, long = (a, b) if (len(a), len(a[-1])) <= (len(b), len(b[-1])) else (b, a)
    if len(short) == 1:
        word = short[0]
        if len(long) > 1 and len(word) in (len(long), len(long) + 1) and len(word) < 5:
            initials = "".join(part[0] for part in long)
            if word in (initials, initials + "c"):
                return True
        return word in (long[0], long[-1])
    if short[0] not in long:
        return False
    return all(word in long or (len(word) > 2 and any(part.startswith(word) for part in long)) for word in short)
