"""Finds the file reads and edits in a shell command, as far as its text shows them."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator

from bloatscope.analysis.facts.files.operations import Edit, Operation, Read, Write, read_patch
from ingest.jsonio import JsonObject

_FENCED = re.compile(r"```\w*(?:sh|bash|command)\w*\n(.*?)\n```", re.DOTALL)
_TOUCHES_FILES = re.compile(r"\b(?:cat|sed|nl|head|tail|apply_patch|tee)\b")
_HEREDOC = re.compile(r"^([^\n]*?)<<-? ?['\"]?(\w+)['\"]?([^\n]*)\n(.*?)\n\2$", re.DOTALL | re.MULTILINE)
_REDIRECT = re.compile(r"(?:\bcat\b.*?(>>?)|\btee( -a)?) *['\"]?([\w./-]+)")
_FILE = re.compile(r"[\w./~-]*[\w-]\.\w{1,10}|[\w./~-]*[A-Z][a-z]+file")
_SUBSTITUTION = re.compile(r"[\d,]*s(?P<mark>[/|#@])(?P<old>(?:\\.|[^\\])+?)(?P=mark)(?P<new>.*?)(?<!\\)(?P=mark)g?")


def find_command(arguments: JsonObject) -> str | None:
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return str(command[-1]) if command[1:2] in (["-c"], ["-lc"]) else " ".join(command)
    return command if isinstance(command, str) else None


def find_fenced_command(reply: str) -> str | None:
    """Return the command in a reply's code fence, which is how agents without tool calls give one."""
    match = _FENCED.search(reply)
    return match[1] if match else None


def read_shell_operations(script: str) -> Iterator[Operation]:
    if not _TOUCHES_FILES.search(script):
        return
    if "*** Begin Patch" in script:
        yield from read_patch(script)
        return
    if "<<" in script:
        for heredoc in _HEREDOC.finditer(script):
            if target := _REDIRECT.search(heredoc[1] + heredoc[3]):
                yield Edit(target[3]) if target[1] == ">>" or target[2] else Write(target[3], heredoc[4])
        script = _HEREDOC.sub("true", script)
    pipelines = [pipeline for pipeline in _split_pipelines(script) if pipeline[0]]
    commands, folder = sum(pipeline[0][0] != "cd" for pipeline in pipelines), ""
    for first, *rest in pipelines:
        if first[0] == "cd":
            folder = posixpath.join(folder, *first[1:2])
        files = [posixpath.join(folder, word) for word in first[1:] if _FILE.fullmatch(word)]
        if first[0] == "sed" and any(word.startswith("-i") for word in first):
            yield from (Edit(path, _read_substitutions(first)) for path in files[-1:])
        elif first[0] in ("cat", "nl", "sed", "head", "tail") and not any(">" in word for word in first):
            whole = first[0] in ("cat", "nl") and not rest
            part = "" if whole else repr((first, rest))
            ranged = re.search(r"'(\d{1,9}),\d+p'", part)
            line = int(ranged[1]) if ranged else 1 if whole else None
            yield from (Read(path, part, commands == len(files) == 1, line) for path in files)


def _split_pipelines(script: str) -> list[list[list[str]]]:
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars="|&;\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    pipelines: list[list[list[str]]] = [[[]]]
    try:
        for word in lexer:
            if word == "|":
                pipelines[-1].append([])
            elif word and not word.strip("|&;\n"):
                pipelines.append([[]])
            else:
                pipelines[-1][-1].append(word)
    except ValueError:
        return []
    return pipelines


def _read_substitutions(command: list[str]) -> list[tuple[list[str], list[str]]]:
    """Read sed's patterns as plain text. A real regular expression then matches no line, and marks nothing."""
    matches = filter(None, map(_SUBSTITUTION.fullmatch, command))
    return [(_unescape(match["old"].lstrip("^").rstrip("$")), _unescape(match["new"])) for match in matches]


def _unescape(pattern: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", line) for line in pattern.split("\\n")]
