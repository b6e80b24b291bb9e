"""Reads the small fields that every format has: times, counts, outcomes and tags."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime

from dateutil import parser as dates

from ingest.errors import Refusal
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Outcome

_SUCCESS = {"success", "succeeded", "successful", "pass", "passed", "ok", "true", "yes", "resolved", "correct"}
_FAILURE = {"failure", "failed", "fail", "error", "false", "no", "unresolved", "incorrect"}
_VERDICTS = {"outcome", "success", "resolved", "solved", "correct", "correctness", "pass", "passed", "reward"}
_YEAR_5000 = 1e11
_MOST_TOKENS = 10**12


def number(value: Json) -> float | None:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: Json) -> int | None:
    result = number(value)
    return int(result) if result is not None and 0 <= result < _MOST_TOKENS else None


def total(*values: Json) -> int | None:
    """The sum of the counts that are there; None if none is."""
    counts = [found for value in values if (found := count(value)) is not None]
    return sum(counts) if counts else None


def timestamp(value: Json) -> float | None:
    """Seconds since the epoch, from a date or an epoch count in any unit. A date with no zone is UTC."""
    if value is None or value == "":
        return None
    if (epoch := number(value)) is not None:
        while abs(epoch) >= _YEAR_5000:
            epoch /= 1000
        return epoch if epoch >= 0 else None
    moment = _date(str(value))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _date(text: str) -> datetime:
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


def outcome(value: Json) -> Outcome | None:
    """From a word, a truth value or a reward, where only a full reward of 1 is a success."""
    if (reward := number(value)) is not None:
        return Outcome.SUCCESS if reward >= 1 - 1e-6 else Outcome.FAILURE
    word = str(value).strip().lower()
    return Outcome.SUCCESS if word in _SUCCESS else Outcome.FAILURE if word in _FAILURE else None


def graded(record: JsonObject) -> tuple[Outcome | None, float | None]:
    """The outcome and score of a record in one of our own formats."""
    return outcome(record.get("outcome")) or outcome(record.get("reward")), number(record.get("reward"))


def scored(scores: JsonObject) -> tuple[Outcome | None, float | None, dict[str, str]]:
    """From an evaluator's named verdicts. All become tags, but few names say which direction is good."""
    named = (value for name, value in scores.items() if not _VERDICTS.isdisjoint(re.findall("[a-z]+", name.lower())))
    verdict = next(named, None)
    figure = number(verdict)
    # A 4 may be out of 5 or out of 10, and 0.8 may be a pass.
    decided = outcome(verdict) if figure in (None, 0, 1) else None
    return decided, figure, tags({f"score.{name}": value for name, value in scores.items()})


def tags(metadata: Json) -> dict[str, str]:
    if not isinstance(metadata, dict):
        return {}
    return {as_text(key): as_text(value) for key, value in metadata.items() if value is not None}
