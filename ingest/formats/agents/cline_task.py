"""Reads the files beside a Cline or Roo Code history: each request's usage, and what was cut before it was sent."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable

from msgspec.structs import replace

from ingest import fields
from ingest.dialects.base import Blocks
from ingest.dialects.loose import read_object
from ingest.files import TraceFile
from ingest.formats.agents.history import MessageHistory
from ingest.jsonio import Json, JsonObject, as_text, loads
from ingest.model import Kind, Seam, revise


class Task:
    """Messages are given by their index in the history."""

    def __init__(self, file: TraceFile, messages: list[JsonObject]) -> None:
        self._messages = messages
        self._requests: list[tuple[float, int, JsonObject]] = []
        """Each request's time, the index of the last message before its own, and its figures."""
        self._ranges: dict[int, range] = {}
        self._cut_at: dict[str, float] = {}
        self._models: list[tuple[float, str]] = []
        self._rewrites: list[tuple[float, int, int, str]] = []
        self._deleted = range(0)
        self._notes = [at for at, item in enumerate(messages) if item.get("isSummary") or item.get("truncationId")]
        self._used: set[int] = set()
        with file.reading(None, "ui_messages.json"):
            for event in _read_json(file, "ui_messages.json") or ():
                self._take_event(event)
        with file.reading(None, "task_metadata.json"):
            uses = (_read_json(file, "task_metadata.json") or {}).get("model_usage") or ()
            self._models = [(fields.read_timestamp(use["ts"]) or 0, use["model_id"]) for use in uses]
        with file.reading(None, "context_history.json"):
            rewrites = (
                (fields.read_timestamp(update[0]) or 0, int(at), int(part), as_text(update[2][0]))
                for at, entry in _read_json(file, "context_history.json") or ()
                for part, updates in (entry[1] if isinstance(entry[0], int) else entry)
                for update in updates
            )
            self._rewrites = sorted(rewrites, reverse=True)
        self.is_known = bool(self._requests)

    def _take_event(self, event: JsonObject) -> None:
        time, index = fields.read_timestamp(event.get("ts")) or 0, int(event.get("conversationHistoryIndex", -1))
        if event.get("say") == "api_req_started":
            figures = read_object(event.get("text"))
            self._requests.append((time, index, {key: figures[key] for key in figures.keys() - {"request"}}))
        if deleted := event.get("conversationHistoryDeletedRange"):
            self._ranges[index] = range(deleted[0], deleted[1] + 1)
        if cut := event.get("contextCondense") or event.get("contextTruncation"):
            self._cut_at[cut.get("condenseId") or cut.get("truncationId") or cut.get("summary")] = time

    def find_request(self, at: int) -> tuple[JsonObject, float | None]:
        """Return the figures and the time of the request that this reply answered."""
        if time := fields.read_timestamp(self._messages[at].get("ts")):
            place = bisect_right(self._requests, time, key=lambda request: request[0]) - 1
        else:
            place = bisect_right(self._requests, at - 1, key=lambda request: request[1]) - 1
            if self._requests and self._requests[-1][1] < 0:
                # The oldest versions log neither times nor indexes, and the turns alternate.
                place = at // 2 if len(self._requests) == (len(self._messages) + 1) // 2 else -1
        if place < 0 or place in self._used:
            return {}, None
        self._used.add(place)
        return self._requests[place][2], self._requests[place][0] or None

    def find_model(self, time: float | None) -> str | None:
        known = [model for since, model in self._models if not time or since <= time + 1]
        return known[-1] if known else next((model for _, model in self._models), None)

    def edit_history(self, history: MessageHistory, at: int, time: float | None) -> None:
        """Make the cuts that had been made by the time of this reply."""
        while self._rewrites and time and self._rewrites[-1][0] < time:
            _, old, part, text = self._rewrites.pop()
            if old in history.messages:
                history.add(_rewrite(history.messages[old], part, text), old)
        gone: set[Hashable] = set()
        keys = None
        deleted = self._ranges.get(at - 1) or self._ranges.get(at - 2)
        if not self.is_known and any(b.name == "summarize_task" for b in history.messages.get(at - 2, ())):
            deleted = range(2, at - 1)
        if deleted and deleted != self._deleted:
            self._deleted, keys = deleted, history.keys
            gone = {key for key in keys if key in deleted}
        for note in [note for note in self._notes if note < at and self._has_happened(note, at)]:
            self._notes.remove(note)
            keys = sorted([*(keys or history.keys), note], key=lambda key: key if isinstance(key, int) else -1)
            message = self._messages[note]
            if message.get("isSummary"):
                # A summary in the assistant's voice needs the task before it.
                gone.update(range(message["role"] != "user", note))
            else:
                parents = enumerate(item.get("truncationParent") for item in self._messages)
                gone.update(old for old, parent in parents if parent == message["truncationId"])
        if keys is not None:
            history.keep(key for key in keys if key not in gone)
            _drop_lone_results(history)

    def _has_happened(self, note: int, at: int) -> bool:
        """Tell whether a summary or a cut was made before this reply. It is put in before the messages that it kept."""
        message, time = self._messages[note], fields.read_timestamp(self._messages[at].get("ts"))
        made = self._cut_at.get(message.get("condenseId") or message.get("truncationId") or as_text(message["content"]))
        return not (made and time) or made <= time


def _read_json(file: TraceFile, name: str) -> Json:
    if other := file.beside(name):
        with other.open_text() as stream:
            return loads(stream.read())
    return None


def _rewrite(blocks: Blocks, part: int, text: str) -> Blocks:
    starts = [at for at, block in enumerate(blocks) if block.seam is not Seam.TEXT]
    # Older versions give a result's heading a part of its own, which has been joined to the result.
    if part == 1 and blocks and blocks[0].kind is Kind.TOOL_RESULT and "] Result:" not in text:
        part, text = 0, f"{blocks[0].text.splitlines()[0]}\n{text}"
    if part >= len(starts):
        return blocks
    start, end = starts[part], [*starts, len(blocks)][part + 1]
    old = blocks[start]
    native = None if old.call_id or not old.native else replace(old.native, part={"type": "text", "text": text})
    return (*blocks[:start], revise(old, text=text, native=native), *blocks[end:])


def _drop_lone_results(history: MessageHistory) -> None:
    """Drop the results whose calls were cut, as the agents do."""
    asked: set[str | None] = {None}
    for key in history.keys:
        blocks = history.messages[key]
        asked.update(block.call_id for block in blocks if block.kind is Kind.TOOL_CALL)
        if (kept := tuple(block for block in blocks if block.call_id in asked)) != blocks:
            history.add((*(revise(block, seam=Seam.MESSAGE) for block in kept[:1]), *kept[1:]), key)
