"""Reads the small fields that every format has: times, counts, outcomes and tags."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from datetime import UTC, datetime

from dateutil import parser as dates

from ingest.errors import Refusal
from ingest.files import Record, TraceFile
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Outcome

_SUCCESS = {"success", "succeeded", "successful", "pass", "passed", "ok", "true", "yes", "resolved", "correct"}
_FAILURE = {"failure", "failed", "fail", "error", "false", "no", "unresolved", "incorrect"}
_VERDICTS = {"outcome", "success", "resolved", "solved", "correct", "correctness", "pass", "passed", "reward"}
_NOTHING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_GROUPED = re.compile(r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,.'’\s])\d{2,3}(?:(?P=mark)\d{3})*(?<=\d{3})|\d+)(?:[.,]0+)?")
_TELLING = {
    **dict.fromkeys(
        ("messages", "conversation", "conversations", "history", "chat_history", "trajectory", "turns", "contents"),
        "a record's messages belong in one list, `messages` or `request.messages`",
    ),
    **dict.fromkeys(
        ("response", "responses", "reply", "output", "completion", "choices", "candidates", "chosen", "rejected"),
        "a reply belongs at the end of `messages`, or in `response` as the provider sent it",
    ),
    **dict.fromkeys(
        ("usage", "token_usage", "usage_metadata", "usageMetadata"),
        "usage belongs on each assistant message, or in `response` as the provider sent it",
    ),
}
_YEAR_5000 = 1e11
_MOST_TOKENS = 10**12


def read_number(value: Json) -> float | None:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: Json) -> int | None:
    """Read a whole number, also as a spreadsheet writes it: 1,201 and 1.201 are both 1201."""
    if value is None or (type(value) is int and 0 <= value < _MOST_TOKENS):
        return value
    if isinstance(value, str) and not value.isdecimal():
        value = _strip_grouping(value.strip())
    result = read_number(value)
    if result is None or not 0 <= result < _MOST_TOKENS:
        return None
    if 1 < result < 1000 and not result.is_integer():
        raise Refusal(f"the count {value} is not a whole number; write it without a thousands separator")
    return int(result)


def _strip_grouping(text: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise Refusal(f"the point in the count {text} could mark decimals or thousands; write it without a point")
    if found := _GROUPED.fullmatch(text):
        return re.sub(r"\D", "", found["whole"])
    if text[:1].isdecimal() and read_number(text) is None:
        raise Refusal(f"the count {text[:40]!r} is not a plain number")
    return text


def is_given(cell: Json) -> bool:
    """Tell a value from the ways of writing that there is none."""
    return cell is not None and str(cell).strip().lower() not in _NOTHING


def total(*values: Json) -> int | None:
    """Add up the counts that are there, or return None if none is."""
    counts = [found for value in values if (found := count(value)) is not None]
    return sum(counts) if counts else None


def read_timestamp(value: Json) -> float | None:
    """Read a date, or an epoch count in any unit, as seconds since the epoch. A date with no zone is UTC."""
    if value is None or value == "":
        return None
    if (epoch := read_number(value)) is not None:
        while abs(epoch) >= _YEAR_5000:
            epoch /= 1000
        return epoch if epoch >= 0 else None
    moment = _parse_date(str(value))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    try:
        moment: datetime = dates.parse(text)
    except (ValueError, OverflowError):
        raise Refusal(f"{text[:40]!r} is not a date") from None
    if not text.lstrip()[:4].isdigit() and moment != dates.parse(text, dayfirst=True):
        raise Refusal(f"the date {text!r} could be day-first or month-first; write it as YYYY-MM-DD")
    return moment


def read_outcome(value: Json) -> Outcome | None:
    """Read a word, a truth value or a reward. Only a full reward of 1 is a success."""
    if (reward := read_number(value)) is not None:
        return Outcome.SUCCESS if reward >= 1 - 1e-6 else Outcome.FAILURE
    word = str(value).strip().lower()
    return Outcome.SUCCESS if word in _SUCCESS else Outcome.FAILURE if word in _FAILURE else None


def read_grade(record: JsonObject) -> tuple[Outcome | None, float | None]:
    """Read the outcome and score of a record in one of our own formats."""
    return read_outcome(record.get("outcome")) or read_outcome(record.get("reward")), read_number(record.get("reward"))


def notice_unknown_outcome(file: TraceFile, record: Record) -> None:
    """Say so, once for each word, if a record in one of our own formats has an outcome that `graded` cannot read."""
    word = record.value.get("outcome")
    if is_given(word) and read_outcome(word) is None:
        cause = f"the outcome {as_text(word)[:40]!r} is unknown and was left out; write success or failure"
        file.notice_once(cause, record.line)


def notice_unread(file: TraceFile, record: Record, read: Collection[str]) -> None:
    """Say so, once for each field, if a record seems to hold messages, a reply or usage that its reader left."""
    for key, value in record.value.items():
        if key in _TELLING and value and isinstance(value, str | list | dict) and key not in read:
            file.notice_once(f"`{key}` was not read; {_TELLING[key]}", record.line)


def read_scores(scores: JsonObject) -> tuple[Outcome | None, float | None, dict[str, str]]:
    """Read an evaluator's named verdicts. All become tags, but few names say which direction is good."""
    named = (value for name, value in scores.items() if not _VERDICTS.isdisjoint(re.findall("[a-z]+", name.lower())))
    verdict = next(named, None)
    figure = read_number(verdict)
    # A 4 may be out of 5 or out of 10, and 0.8 may be a pass.
    decided = read_outcome(verdict) if figure in (None, 0, 1) else None
    return decided, figure, read_tags({f"score.{name}": value for name, value in scores.items()})


def read_tags(metadata: Json) -> dict[str, str]:
    if not isinstance(metadata, dict):
        return {}
    return {as_text(key): as_text(value) for key, value in metadata.items() if value is not None}
