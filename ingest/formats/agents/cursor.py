"""Cursor's agent transcripts: what was said and which tools were called, with no results, model, time or usage."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath

from ingest.dialects import base
from ingest.dialects.loose_parts import read_contents
from ingest.files import TraceFile
from ingest.formats.agents.harness import make_call, make_headline
from ingest.formats.agents.history import MessageHistory
from ingest.identity import ContentIds, make_joining_id
from ingest.jsonio import JsonObject
from ingest.model import MAIN_THREAD, Fidelity, Role, Run

NAME = "cursor"
_GAP = (
    "Cursor's transcript holds no system prompt, rules, tool schemas or tool results, and no token counts, "
    "so the real input was much larger."
)
_CHAT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_QUERY = re.compile(r"<user_query>(.*)", re.DOTALL)


def recognises(file: TraceFile) -> bool:
    return any(map(_is_message, file.sample))


def _is_message(record: JsonObject) -> bool:
    message = record.get("message")
    return record.keys() == {"role", "message"} and isinstance(message, dict) and "content" in message


def read(file: TraceFile) -> Iterator[Run]:
    path = PurePath(file.origin)
    own = path.name.partition(".")[0]
    is_subagent = path.parent.name == "subagents" and bool(_CHAT_ID.fullmatch(path.parent.parent.name))
    history, calls = MessageHistory(thread=f"agent {own[:8]}" if is_subagent else MAIN_THREAD), 0
    for record in file.records():
        with file.reading(record.line):
            if "role" not in record.value:
                continue
            role = base.read_role(record.value)
            blocks = base.make_plain(role, read_contents(record.value["message"]["content"]))
            if role is Role.ASSISTANT:
                calls += 1
                history.call(make_call(None, _GAP, id=f"{own}:{calls}", fidelity=Fidelity.PARTIAL), blocks)
            else:
                history.add(blocks)
    name = path.parent.parent.name if is_subagent else own
    texts = [block.text for blocks in history.messages.values() for block in blocks]
    asked = next(filter(None, map(_QUERY.search, texts)), None)
    title = make_headline(asked[1].partition("</user_query>")[0]) if asked and not is_subagent else None
    # Only the file's name says which chat it is.
    grows = bool(_CHAT_ID.fullmatch(name))
    run_id = make_joining_id(name) if grows else ContentIds().next(texts)
    if calls:
        yield history.builder.build(Run(id=run_id, name=name, title=title, format=NAME, grows=grows))
