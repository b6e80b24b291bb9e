"""Which entries of a folder can hold runs, where a known tool laid that folder out.

What is left out here is never opened: settings, credentials, and copies of what another file holds.
"""

from __future__ import annotations

import fnmatch
import glob
import re
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import NamedTuple

from ingest.files import TraceFile

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NEVER = {
    *(".git", "node_modules", "__pycache__", "amazon-bedrock-logs-permission-check"),
    *(".credentials.json", ".claude.json", "auth.json", "mcp-auth.json", "oauth_creds.json", "secrets.json", ".env"),
    *(".aider", ".aider.conf.yml", ".aider.input.history", ".aider.tags.cache.v3", ".aider.tags.cache.v4"),
}


class _Layout(NamedTuple):
    """A folder in which a tool keeps logs among its other files. Each field lists glob patterns, parted by spaces."""

    paths: str
    """The ways in which its path usually ends."""
    logs: str
    """The entries that hold logs, or lead to them."""
    signs: str = ""
    """Other entries that give a renamed copy away."""
    needed: int = 2
    """How many of the signs it takes."""


_LAYOUTS = (
    _Layout(
        ".claude", "projects", ".credentials.json file-history history.jsonl session-env shell-snapshots statsig todos"
    ),
    _Layout(
        ".codex",
        "sessions archived_sessions",
        "auth.json config.toml history.jsonl models_cache.json session_index.jsonl shell_snapshots",
    ),
    _Layout(".gemini", "tmp", "oauth_creds.json google_accounts.json installation_id tmp/*/.project_root tmp/*/chats"),
    _Layout(".gemini/tmp/*", "chats", "logs.json .project_root", 1),
    _Layout(".copilot", "session-state", "config.json command-history-state.json mcp-config.json", 1),
    _Layout("session-state/*", "events.jsonl*", "workspace.yaml", 1),
    _Layout(".cursor", "projects", "cli-config.json mcp.json argv.json ai-tracking extensions"),
    _Layout(".cursor/projects/*", "agent-transcripts", needed=0),
    _Layout("share/opencode", "opencode*.db storage", "auth.json snapshot tool-output"),
    _Layout("opencode/storage", "session", "message part"),
    _Layout(".cline", "data"),
    _Layout(".cline/data", "tasks sessions", "globalState.json secrets.json"),
    _Layout(".cline/data/sessions/*", "*.messages.json"),
    _Layout(
        "saoudrizwan.claude-dev rooveterinaryinc.roo-cline kilocode.kilo-code",
        "tasks",
        "settings tasks/*/ui_messages.json",
    ),
    _Layout("", "api_conversation_history.json*", "ui_messages.json", 1),
    _Layout(".openhands .openhands-state", "sessions conversations v1_conversations", "agent_settings.json", 1),
    _Layout(".openhands*/sessions/*", "events", "base_state.json agent_state.pkl", 1),
)
_EDITORS = [
    f"{settings}/{editor}/User/globalStorage"
    for settings in (".config", "Library/Application Support", "AppData/Roaming")
    for editor in ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
] + [".vscode-server/data/User/globalStorage"]
# For each agent: where in a home folder it keeps its files, and what is there once it has logged a session.
_HOMES = {
    "Claude Code": ([".claude"], "projects/*"),
    "Codex": ([".codex"], "*sessions/*"),
    "Gemini CLI": ([".gemini"], "tmp/*/chats/*"),
    "Copilot CLI": ([".copilot"], "session-state/*"),
    "Cursor": ([".cursor"], "projects/*/agent-transcripts/*"),
    "OpenCode": ([".local/share/opencode"], "opencode*.db storage/session/*"),
    "Cline": ([".cline/data", *(f"{editor}/saoudrizwan.claude-dev" for editor in _EDITORS)], "tasks/* sessions/*"),
    "Roo Code": ([f"{editor}/rooveterinaryinc.roo-cline" for editor in _EDITORS], "tasks/*"),
    "Kilo Code": ([f"{editor}/kilocode.kilo-code" for editor in _EDITORS], "tasks/*"),
    "OpenHands": ([".openhands"], "sessions/* *conversations/*"),
}
_CLAUDE_PROJECT = re.compile(r"-|[A-Za-z]--")
_BESIDE_SUBAGENTS = re.compile(r"agent-.*\.meta\.json")
_BEDROCK_BODY = re.compile(rf"{_UUID}_(input|output)\b")
# How Bedrock, LiteLLM and OpenHands name the small files into which they cut one log.
_DELIVERED = re.compile(
    r"(\d{8}T\d{9}Z_[0-9a-f]{16}|time-[-\dT]{15,26}_.*|event[-_]\d{5,}[-_][-0-9a-f]{8,})\.json(\.gz)?"
)
_NUMBERED = re.compile(r"\d+\.json")


def find_agent_folders(home: Path) -> list[tuple[str, Path]]:
    """List the coding agents that have logs in a home folder, each with the folder to load. No file is opened."""
    return [
        (agent, home / folder)
        for agent, (folders, logs) in _HOMES.items()
        for folder in folders
        if any(_has_match(home / folder, pattern) for pattern in logs.split())
    ]


def list_delivered_with(file: TraceFile) -> list[TraceFile]:
    """List the files that make one log with this one. A conversation runs across them, so they are read together."""
    folder = PurePath(file.origin).parent
    if not _is_delivered(folder, PurePath(file.name).name):
        return [file]
    return [other for other in file.companions("*.json*") if _is_delivered(folder, PurePath(other.name).name)] or [file]


def _is_delivered(folder: PurePath, name: str) -> bool:
    return bool(_DELIVERED.fullmatch(name) or (_NUMBERED.fullmatch(name) and folder.match("sessions/*/events")))


def _has_match(folder: Path, pattern: str) -> bool:
    return next(glob.iglob(pattern, root_dir=folder), None) is not None  # noqa: PTH207


def pick_worth_reading(folder: Path, names: Collection[str]) -> set[str]:
    """Return those of a folder's files and sub-folders that can hold runs."""
    present = set(names)
    for layout in _LAYOUTS:
        logs = {name for pattern in layout.logs.split() for name in fnmatch.filter(present, pattern)}
        is_copy = logs and sum(_has_match(folder, sign) for sign in layout.signs.split()) >= layout.needed
        if is_copy or any(map(folder.match, layout.paths.split())):
            return logs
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
    present -= set(sorted(name for name in present if _is_delivered(folder, name))[1:])
    return {name for name in present - _NEVER if not _is_read_through_another(folder, name, present)}


def _is_harbor_trial(folder: Path, present: set[str]) -> bool:
    return present >= {"agent", "result.json"} and (folder / "agent" / "trajectory.json").is_file()


def _is_read_through_another(folder: Path, name: str, present: set[str]) -> bool:
    if present & {f"{name}.jsonl", f"{name}.jsonl.gz"}:
        return any((folder / name / inner).is_dir() for inner in ("subagents", "tool-results"))
    if name == "tool-results":
        return re.fullmatch(_UUID, folder.name) is not None
    return bool(_BESIDE_SUBAGENTS.fullmatch(name) or _BEDROCK_BODY.match(name))
