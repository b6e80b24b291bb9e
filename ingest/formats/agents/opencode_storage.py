"""Finds OpenCode's sessions in an export, in its folders of small JSON files, or in its SQLite database."""

from __future__ import annotations

import glob
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from ingest.dialects import base
from ingest.errors import Unreadable
from ingest.files import TraceFile
from ingest.jsonio import JsonObject, as_text, loads
from ingest.scratch import open_scratch

Session = tuple[JsonObject, list[JsonObject]]
"""A session's own record, and its messages in the shape of a version 1 export."""
_SQLITE = b"SQLite format 3\0"
# Each layout's table of sessions, and the table of messages that goes with it.
_LAYOUTS = (("session", "part"), ("session", "session_message"), ("session_v2", "session_message"))


def holds_sessions(file: TraceFile) -> bool:
    if file.head.startswith(_SQLITE):
        with _open_database(file) as (_, tables):
            return any(tables.issuperset(layout) for layout in _LAYOUTS)
    return any(map(_is_session, (record.get("info", record) for record in file.sample)))


def _is_session(info: object) -> bool:
    return isinstance(info, dict) and as_text(info.get("id")).startswith("ses_") and "time" in info


def list_sessions(file: TraceFile) -> Iterator[Session]:
    if file.head.startswith(_SQLITE):
        yield from _query_sessions(file)
        return
    for record in file.records():
        with file.reading(record.line):
            if "info" in record.value:
                messages = base.get_list(record.value, "messages")
                yield record.value["info"], [item if "info" in item else _convert(item) for item in messages]
            else:
                infos = _read_folder(file, "message", record.value["id"])
                yield record.value, [{"info": info, "parts": _read_folder(file, "part", info["id"])} for info in infos]


def _read_folder(file: TraceFile, kind: str, owner: str) -> list[JsonObject]:
    """Read a session's messages or a message's parts, whose ids sort in the order of their making."""
    files = file.companions(f"../../{kind}/{glob.escape(owner.replace('/', ''))}/*.json")
    return [record.value for found in files for record in found.records()]


@contextmanager
def _open_database(file: TraceFile) -> Iterator[tuple[sqlite3.Connection, set[str]]]:
    with ExitStack() as stack:
        with file.open_packed() as packed:
            path = file.path if packed.read(len(_SQLITE)) == _SQLITE else None
        if path is None:
            path = stack.enter_context(open_scratch()) / "copy.db"
            with file.open() as content, path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
        # The newest rows are in the write-ahead log. Without one, nothing need be made beside the database.
        mode = "mode=ro" if path == file.path and file.beside(f"{path.name}-wal") else "immutable=1"
        try:
            database = stack.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)))
            database.row_factory = sqlite3.Row
            yield database, {row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        except sqlite3.Error:
            raise Unreadable("the database is damaged, locked or of an unknown version") from None


def _query_sessions(file: TraceFile) -> Iterator[Session]:
    """Read the tables of sessions and messages. The others hold credentials, and are never queried."""
    with _open_database(file) as (database, tables):

        def select(table: str, session_id: str, order: str) -> list[JsonObject]:
            query = f"SELECT * FROM {table} WHERE session_id = ? ORDER BY {order}"
            rows = map(dict, database.execute(query, [session_id])) if table in tables else ()
            return [loads(row.pop("data")) | row for row in rows]

        found = (database.execute(f"SELECT * FROM {table}") for table in ("session", "session_v2") if table in tables)
        sessions = {row["id"]: dict(row) for rows in found for row in rows}
        for session_id, info in sessions.items():
            with file.reading(None, f"session {session_id}"):
                parts = defaultdict(list)
                for part in select("part", session_id, "id"):
                    parts[part["message_id"]].append(part)
                older = select("message", session_id, "time_created, id")
                messages = {item["id"]: {"info": item, "parts": parts[item["id"]]} for item in older}
                # An upgrade copies the old messages, with less detail, and adds later ones to the new table alone.
                newer = [_convert(item) for item in select("session_message", session_id, "seq")]
                last = max((item["time_created"] for item in older), default=-1)
                messages |= {item["info"]["id"]: item for item in newer if item["info"]["time_created"] > last}
                root = info
                for _ in sessions:
                    if root.get("parent_id") not in sessions:
                        break
                    root = sessions[root["parent_id"]]
                yield info | {"parentID": None if root is info else root["id"]}, list(messages.values())


def _convert(message: JsonObject) -> JsonObject:
    """Rewrite a version 2 message, which holds its own content, as one with parts."""
    parts = [{"type": "text", "text": message.get(key)} for key in ("summary", "recent", "text", "output")]
    parts = [part for part in parts if part["text"]] + [item | {"type": "file"} for item in message.get("files") or ()]
    for part in base.get_list(message, "content"):
        if part["type"] == "tool":
            results = base.get_list(part["state"], "content")
            output = "\n".join(item["text"] for item in results if item["type"] == "text")
            state = part["state"] | {"output": output, "attachments": [r for r in results if r["type"] == "file"]}
            part = part | {"callID": part["id"], "tool": part["name"], "state": state}
        parts.append(part)
    role = "assistant" if message["type"] == "assistant" else "user"
    return {"info": message | {"role": role, "modelID": (message.get("model") or {}).get("id")}, "parts": parts}
