"""The list objects of OpenAI's API: a conversation's items, or stored completions with their messages."""

from __future__ import annotations

from collections.abc import Iterator

from ingest.dialects import base
from ingest.files import Record, TraceFile
from ingest.formats import transcript
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject
from ingest.model import Run

NAME = "openai-list"


def recognises(file: TraceFile) -> bool:
    return any(map(_is_page, file.sample))


def _is_page(record: JsonObject) -> bool:
    items = record.get("data") if "object" in record else None
    return isinstance(items, list) and any(
        isinstance(item, dict) and (transcript.is_bare_message(item) or _is_completion(item)) for item in items
    )


def _is_completion(item: JsonObject) -> bool:
    return item.keys() >= {"choices", "messages"}


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for items, line in _join_pages(file):
        conversations: list[Json] = []
        with file.reading(line):
            conversations = items if any(map(_is_completion, items)) else [{"messages": _sort_items(file, items)}]
        for conversation in conversations:
            with file.reading(line):
                yield transcript.read_record(file, Record(conversation, line), ids.next(conversation), NAME)


def _join_pages(file: TraceFile) -> Iterator[tuple[list[Json], int]]:
    items: list[Json] = []
    for record in file.records():
        with file.reading(record.line):
            items += base.require_list(record.value["data"], "data")
        if items and not record.value.get("has_more"):
            yield items, record.line
            items = []
    if items:
        file.notice("the list has more pages than were saved, so its calls may lack part of their input")
        yield items, 1


def _sort_items(file: TraceFile, items: list[Json]) -> list[Json]:
    """Put the oldest item first. The API lists the newest first unless told otherwise, and does not say which."""
    called = {item.get("call_id") for item in items if base.read_type(item).endswith("_call")}
    answered = {item.get("call_id") for item in items if base.read_type(item).endswith("_output")}
    paired = called & answered - {None}
    if first := next((item for item in items if item.get("call_id") in paired), None):
        return items if base.read_type(first).endswith("_call") else items[::-1]
    # A conversation opens with instructions or else with the user.
    ranks = {"system": 0, "developer": 0, "user": 1}
    top, bottom = (ranks.get(item.get("role"), 2) for item in (items[0], items[-1]))
    if top == bottom and len(items) > 1:
        file.notice_once("nothing shows the order of the items, so the newest was taken to be first, as is the default")
    return items if top < bottom else items[::-1]
