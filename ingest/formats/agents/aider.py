"""Aider's chat history: Markdown in which `####` marks what the user typed, and `>` what Aider itself printed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import groupby
from operator import itemgetter

from ingest import fields
from ingest.dialects.usage import read_usage
from ingest.files import TraceFile
from ingest.formats.agents.harness import make_call, make_headline, make_text
from ingest.formats.agents.history import MessageHistory
from ingest.identity import make_joining_id
from ingest.model import Fidelity, Role, RoughUsage, Run

NAME = "aider"
_GAP = (
    "Aider's history holds neither its system prompt, the repository map nor the files in the chat, "
    "and does not show when old turns were summarised."
)
_START = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)", re.MULTILINE)
_MODEL = re.compile(r"^(Main model|Models?|Editor model): (\S+) with (\S+)", re.MULTILINE)
_REPORT = re.compile(r"^(Tokens: .* sent|\d+ prompt tokens).*", re.MULTILINE)
_FIGURE = re.compile(r"(\d[\d,]{0,12}(?:\.\d+)?)(k?) (sent|prompt|cache write|cache hit|received|completion)")
_FIGURE_NAMES = {"sent": "input", "received": "output"}
_CHAT_COMMAND = re.compile(r"/(ask|code|architect|context|help)\s+")


class _Voice(Enum):
    START = auto()
    USER = auto()
    AIDER = auto()
    MODEL = auto()


def recognises(file: TraceFile) -> bool:
    return bool(_START.match(file.head.decode(json.detect_encoding(file.head), "replace").lstrip()))


def read(file: TraceFile) -> Iterator[Run]:
    with file.open_text() as stream:
        lines = stream.read().split("\n")
    chats: list[list[tuple[_Voice, str]]] = []
    for voice, group in groupby(_attribute_lines(lines), itemgetter(0)):
        text = "\n".join(line for _, line in group).strip()
        if voice is _Voice.START:
            chats.append([(voice, text.rpartition("\n")[2])])
        elif text and chats:
            chats[-1].append((voice, text))
    for chat in chats:
        with file.reading(None, f"the chat of {chat[0][1]}"):
            if (run := _read_chat(chat)).calls:
                yield run


def _attribute_lines(lines: list[str]) -> Iterable[tuple[_Voice, str]]:
    """Say who wrote each line. Aider ends its own with two spaces, which tells them from a reply's Markdown."""
    ending = "  " if any(line.startswith("> ") and line.endswith("  ") for line in lines[:50]) else ""
    voice, is_open = _Voice.MODEL, False
    for line in lines:
        is_whole = line.endswith(ending)
        is_quote = voice is _Voice.MODEL and not _REPORT.match(line[2:])
        if voice is _Voice.START and not line:
            continue
        if start := _START.match(line):
            voice, is_open, line = _Voice.START, False, start[1]
        elif line.startswith("####") and line[4:5] in ("", " ") and is_whole:
            voice, is_open, line = _Voice.USER, False, line[5:]
        elif line.startswith(">") and line[1:2] in ("", " ") and (is_whole or not is_quote):
            voice, is_open, line = _Voice.AIDER, not is_whole, line[2:]
        elif voice is _Voice.AIDER and (is_open or line):
            is_open = not is_whole
        else:
            voice = _Voice.MODEL
        yield voice, line if voice is _Voice.MODEL else line.rstrip()


def _read_chat(chat: list[tuple[_Voice, str]]) -> Run:
    main, started = MessageHistory(), chat[0][1]
    editor = MessageHistory(main.builder, "editor")
    models: dict[bool, str] = {}
    typed = printed = said = first = ""
    is_architect, calls = False, 0
    for (voice, text), (next_voice, following) in zip(chat, [*chat[1:], (_Voice.START, "")], strict=True):
        if voice is _Voice.USER:
            if text.split()[0] in ("/clear", "/reset"):
                main.keep(())
            typed = _CHAT_COMMAND.sub("", text, 1) if _CHAT_COMMAND.match(text) else text * (text[0] not in "/!")
            is_architect |= text.startswith("/architect")
        elif voice is _Voice.AIDER:
            for label, model, edit_format in _MODEL.findall(text):
                models[label == "Editor model"] = model
                is_architect = edit_format == "architect" if label != "Editor model" else is_architect
            printed += _REPORT.sub("", text)
        elif voice is _Voice.MODEL:
            # With nothing typed, an editor carries out the architect's reply, or Aider reports a fault to the model.
            edits = is_architect and not typed and bool(said)
            history = editor if edits else main
            editor.keep(())
            history.add(make_text(Role.USER, typed or (said if edits else printed.strip())))
            calls += 1
            call = make_call(
                models.get(edits, models.get(False)),
                _GAP,
                id=f"0.{calls}",
                rough=_read_report(following) if next_voice is _Voice.AIDER else None,
                started_at=fields.read_timestamp(started) if calls == 1 else None,
                fidelity=Fidelity.PARTIAL,
                tools_known=True,
            )
            history.call(call, make_text(Role.ASSISTANT, text))
            first, typed, printed, said = first or typed, "", "", "" if edits else text
    run_id = make_joining_id(f"aider {started} {first}")
    return main.builder.build(Run(id=run_id, name=started, title=make_headline(first), format=NAME, grows=True))


def _read_report(printed: str) -> RoughUsage | None:
    if not (report := _REPORT.search(printed)):
        return None
    figures = {
        _FIGURE_NAMES.get(name, name): round(float(figure.replace(",", "")) * (1000 if thousands else 1))
        for figure, thousands, name in _FIGURE.findall(report[0])
    }
    return RoughUsage(read_usage(figures, cache_apart=False))
