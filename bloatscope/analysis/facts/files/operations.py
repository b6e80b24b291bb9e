"""Tells from a tool call's arguments what it does to files, since coding agents name their tools in many ways."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bloatscope.analysis.facts.naming import make_wordset, spell_out, split_name
from ingest.jsonio import Json, JsonObject

_PATH_FIELDS = {"path", "file path", "filepath", "file", "filename", "file name", "target file", "absolute path"}
_CONTENT_FIELDS = {"content", "contents", "file text", "text", "new content", "body"}
_SCOPE_FIELDS = make_wordset("repo repository branch ref revision commit host container bucket")
_RANGE_WORDS = make_wordset("offset limit range start end line lines head tail")
_READING = make_wordset("read view cat open get show load")
_WRITING = make_wordset("write create save overwrite")
_EDITING = make_wordset("edit patch replace insert append modify update")
_OLD, _NEW = make_wordset("old search find original"), make_wordset("new replace replacement")
_PATCHED_FILE = re.compile(r"(?:\*\*\* (?:Update|Add|Delete) File: |\+\+\+ (?:b/)?)(\S+)")

Hunk = tuple[list[str], list[str]]
"""Lines as they were and as they became, with any unchanged lines around them."""


@dataclass(frozen=True, slots=True)
class Read:
    path: str
    part: str = ""
    """Names the range that was asked for; empty for the whole file."""
    alone: bool = True
    """The result holds nothing else."""
    first_line: int | None = 1


@dataclass(frozen=True, slots=True)
class Edit:
    path: str
    hunks: list[Hunk] = field(default_factory=list)
    """Empty if the log does not say what changed."""


@dataclass(frozen=True, slots=True)
class Write:
    path: str
    content: str


Operation = Read | Edit | Write


def find_path(arguments: JsonObject) -> str | None:
    paths = (value for name, value in arguments.items() if spell_out(str(name)) in _PATH_FIELDS)
    return next((path for path in paths if isinstance(path, str) and path), None)


def find_scope(arguments: JsonObject) -> str:
    """Return the branch, host or the like, since one path names another file on each."""
    return " ".join(str(value) for name, value in arguments.items() if value and spell_out(str(name)) in _SCOPE_FIELDS)


def read_tool_operations(tool: str, arguments: JsonObject, path: str, result: str) -> Iterator[Operation]:
    verbs = set(split_name(str(arguments.get("command") or tool)))
    texts = {spell_out(str(name)): value for name, value in arguments.items() if isinstance(value, str)}
    content = next((text for name, text in texts.items() if name in _CONTENT_FIELDS), None)
    if hunks := list(_read_replacements(arguments)):
        yield Edit(path, hunks)
    elif content is not None and (verbs & _WRITING or "update" in verbs) and "append" not in (*verbs, *texts.values()):
        yield Write(path, content)
    elif verbs & _EDITING:
        patches = (list(read_patch(text, path)) for text in (*texts.values(), result))
        yield from next(filter(None, patches), [Edit(path)])
    elif verbs & _READING:
        part = [
            f"{name}={value}"
            for name, value in arguments.items()
            if value and _RANGE_WORDS & set(split_name(str(name)))
        ]
        yield Read(path, " ".join(part), first_line=None if part else 1)


def _read_replacements(arguments: Json) -> Iterator[Hunk]:
    if not isinstance(arguments, dict):
        return
    texts = [(set(split_name(str(name))), value) for name, value in arguments.items() if isinstance(value, str)]
    old = next((text for name, text in texts if name & _OLD), None)
    new = next((text for name, text in texts if name & _NEW), None)
    if old and new is not None:
        yield old.splitlines(), new.splitlines()
    for entry in arguments["edits"] if isinstance(arguments.get("edits"), list) else ():
        yield from _read_replacements(entry)


def read_patch(patch: str, path: str = "") -> Iterator[Edit]:
    """Yield the edits of a unified diff, or of a patch in the format of Codex."""
    edits: dict[str, list[Hunk]] = {}
    hunk: Hunk | None = None
    for line in patch.splitlines():
        if named := _PATCHED_FILE.match(line):
            path, hunk = named[1], None
        elif line.startswith(("@@", "--- ", "***")) or (line and line[0] not in "+- "):
            hunk = None
        elif path:
            if hunk is None:
                edits.setdefault(path, []).append(hunk := ([], []))
            for side, sign in zip(hunk, "+-", strict=True):
                if not line.startswith(sign):
                    side.append(line[1:])
    for name, hunks in edits.items():
        if changed := [(old, new) for old, new in hunks if old != new]:
            yield Edit(name, changed)
