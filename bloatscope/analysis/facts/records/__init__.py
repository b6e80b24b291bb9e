"""Finds the fields of a record to which a later tool result, or a write, gave another value."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bloatscope.analysis.facts.files import handles_files
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.records.changes import FieldHistory, find_changed_fields
from bloatscope.analysis.facts.records.identity import Sighting, group_sightings
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.analysis.facts.timeline import Timeline
from bloatscope.text.marks import Mark
from ingest.jsonio import Json, as_text

_THOUSANDS = re.compile(r",(?=\d{3}\b)")
_COUNTRIES = dict.fromkeys(("us", "usa", "united states", "united states of america"), "us") | dict.fromkeys(
    ("uk", "gbr", "united kingdom", "great britain"), "uk"
)


def find_record_timelines(thread: Thread) -> Iterator[Timeline]:
    uses = [use for use in thread.uses if use.succeeded and not use.supposed and _gives_records(thread, use)]
    for history in group_sightings(thread, uses) if len(uses) > 1 else ():
        for field in find_changed_fields(history) if len(history) > 1 else ():
            yield _make_timeline(thread, history[0], field)


def _gives_records(thread: Thread, use: ToolUse) -> bool:
    if not handles_files(use):
        return True
    # A command may print a record, but most print text, in an envelope or not.
    value = thread.fields(use.result).value if use.result is not None else None
    return isinstance(value, dict) and "id" in value and not thread.fields(use.result or 0).plain


def _make_timeline(thread: Thread, record: Sighting, field: FieldHistory) -> Timeline:
    key = " ".join(dict.fromkeys(" ".join((record.name, *field.names)).split()))
    label = field.names[-1] if field.names else ""
    timeline = Timeline(key, Origin.RECORD, label=label, owner=record.id or "")
    for sighting, path, value in field.seen:
        if stretch := thread.fields(sighting.position).stretch(path):
            text = "(empty)" if value in (None, "") else as_text(value)
            timeline.state(text, _normalise(value), Mark(sighting.position, *stretch))
    return timeline


def _normalise(value: Json) -> object:
    text = " ".join(as_text(value).casefold().replace("_", " ").split())
    try:
        return float(_THOUSANDS.sub("", text)) if len(text) < 15 else text
    except ValueError:
        return _COUNTRIES.get(text.replace(".", ""), text)
