"""Which entries of a folder can hold runs, where a known tool laid that folder out.

What is left out here is never opened: settings, credentials, and copies of what another file holds.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path, PurePath

from ingest.files import TraceFile

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NEVER = {
    *(".git", "node_modules", "__pycache__", "amazon-bedrock-logs-permission-check"),
    *(".credentials.json", ".claude.json", "auth.json", ".env"),
}
# A home folder's usual name: the folders in it that hold logs, and entries that give a renamed one away.
_HOMES = {
    ".claude": (
        {"projects"},
        {".credentials.json", "file-history", "history.jsonl", "session-env", "shell-snapshots", "statsig", "todos"},
    ),
    ".codex": (
        {"sessions", "archived_sessions"},
        {"auth.json", "config.toml", "history.jsonl", "models_cache.json", "session_index.jsonl", "shell_snapshots"},
    ),
}
_CLAUDE_PROJECT = re.compile(r"-|[A-Za-z]--")
_BESIDE_SUBAGENTS = re.compile(r"agent-.*\.meta\.json")
_BEDROCK_BODY = re.compile(rf"{_UUID}_(input|output)\b")
# How Bedrock and LiteLLM name the small files into which they cut one log on its way to S3.
_DELIVERED = re.compile(r"(\d{8}T\d{9}Z_[0-9a-f]{16}|time-[-\dT]{15,26}_.*)\.json(\.gz)?")


def delivered_with(file: TraceFile) -> list[TraceFile]:
    """List the files that make one log with this one. A conversation runs across them, so they are read together."""
    if not _DELIVERED.fullmatch(PurePath(file.name).name):
        return [file]
    return [other for other in file.companions("*.json*") if _DELIVERED.fullmatch(PurePath(other.name).name)] or [file]


def worth_reading(folder: Path, names: Collection[str]) -> set[str]:
    """Return those of a folder's files and sub-folders that can hold runs."""
    present = set(names)
    for home, (logs, signs) in _HOMES.items():
        if folder.name == home or (present & logs and len(present & signs) > 1):
            return present & logs
    if "samples" in present and present & {"_journal", "header.json"}:
        # An unpacked Inspect log, whose samples fetch their own header.
        return {"samples"}
    if _is_harbor_trial(folder, present):
        return {"agent"}
    if folder.name == "agent" and "trajectory.json" in present and (folder.parent / "result.json").is_file():
        # The agent's own logs lie here too, and repeat the same calls.
        return {name for name in present if name.startswith("trajectory")}
    if folder.parent.name == "projects" and _CLAUDE_PROJECT.match(folder.name):
        present = {name for name in present if ".jsonl" in name or re.fullmatch(_UUID, name)}
    present -= set(sorted(filter(_DELIVERED.fullmatch, present))[1:])
    return {name for name in present - _NEVER if not _is_read_through_another(folder, name, present)}


def _is_harbor_trial(folder: Path, present: set[str]) -> bool:
    return present >= {"agent", "result.json"} and (folder / "agent" / "trajectory.json").is_file()


def _is_read_through_another(folder: Path, name: str, present: set[str]) -> bool:
    if present & {f"{name}.jsonl", f"{name}.jsonl.gz"}:
        return any((folder / name / inner).is_dir() for inner in ("subagents", "tool-results"))
    if name == "tool-results":
        return re.fullmatch(_UUID, folder.name) is not None
    return bool(_BESIDE_SUBAGENTS.fullmatch(name) or _BEDROCK_BODY.match(name))
