"""Finds the lines of a file that was read, and then edited or read again with other content."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from bloatscope.analysis.facts.files.copies import FileCopy
from bloatscope.analysis.facts.files.history import FileHistory
from bloatscope.analysis.facts.files.operations import (
    Edit,
    Operation,
    Read,
    find_path,
    find_scope,
    read_patch,
    read_tool_operations,
)
from bloatscope.analysis.facts.files.shell import find_command, find_fenced_command, read_shell_operations
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.analysis.facts.timeline import Timeline
from ingest.model import Kind

_FAILED = re.compile(
    r"(?:<returncode>|exit[ _]code\W{1,3}|exited with code )-?[1-9]|<tool_use_error>|tool use was rejected"
    r"|\b(?:verification|patch|edit) failed|no such file|permission denied|no replacement was performed"
    r"|(?:string|text|pattern|match|file)[^\n]{0,30} not found|could not find|no changes",
    re.IGNORECASE,
)
_FAILED_READ = re.compile(
    r"(?:<returncode>|exit[ _]code\W{1,3}|exited with code )-?[1-9]|: No such file", re.IGNORECASE
)
_OPENING = 200
_SHOWN_FOLDERS = 2


def find_file_timelines(thread: Thread) -> Iterator[Timeline]:
    files: dict[tuple[str, str], dict[str, FileHistory]] = defaultdict(dict)
    for use in thread.uses:
        if use.result is None or not (found := _read_operations(thread, use)):
            continue
        call, operations = found
        opening = thread.blocks[use.result].text[:_OPENING]
        for operation in operations:
            path = posixpath.normpath(operation.path.replace("\\", "/"))
            history = _find_history(thread, files[find_scope(use.arguments), posixpath.basename(path)], path)
            if isinstance(operation, Read):
                if not (thread.blocks[use.result].error or _FAILED_READ.search(opening) or opening.startswith("Error")):
                    history.read(FileCopy(use.result, thread.fields(use.result), operation))
            elif not use.succeeded or _FAILED.search(opening):
                history.note_failed_edit(operation.hunks if isinstance(operation, Edit) else [], call)
            elif isinstance(operation, Edit):
                history.edit(operation.hunks, [call, use.result])
            else:
                history.write(operation.content, call)
    for (_, name), named in files.items():
        for timeline in (timeline for history in named.values() for timeline in history.timelines):
            timeline.owner = name
            yield timeline


def handles_files(use: ToolUse) -> bool:
    """Tell whether the result is a file or a command's output, in which `name: value` is no record."""
    return (use.call is None and not use.tool) or bool(find_path(use.arguments) or find_command(use.arguments))


def _read_operations(thread: Thread, use: ToolUse) -> tuple[int, list[Operation]] | None:
    """Return the position of the block that asked for file operations, and those operations."""
    result = use.result or 0
    if use.call is None:
        reply = thread.blocks[result - 1]
        command = find_fenced_command(reply.text) if result and reply.kind is Kind.TEXT else None
        return (result - 1, list(read_shell_operations(command))) if command else None
    if path := find_path(use.arguments):
        return use.call, list(read_tool_operations(use.tool, use.arguments, path, thread.blocks[result].text))
    if command := find_command(use.arguments):
        return use.call, list(read_shell_operations(command))
    if "patch" in use.tool.lower():
        texts = [text for text in use.arguments.values() if isinstance(text, str)] or [thread.blocks[use.call].text]
        return use.call, [edit for text in texts for edit in read_patch(text)]
    return None


def _find_history(thread: Thread, named: dict[str, FileHistory], path: str) -> FileHistory:
    """Return the file's history. A relative path means the one absolute path that ends in it."""
    if path not in named:
        same = [
            other
            for other in named
            if posixpath.isabs(other) != posixpath.isabs(path)
            and (other.endswith("/" + path) or path.endswith("/" + other))
        ]
        if len(same) == 1:
            return named[same[0]]
        named[path] = FileHistory(thread, "/".join(path.split("/")[-_SHOWN_FOLDERS - 1 :]))
    return named[path]
