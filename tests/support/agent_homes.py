"""Lays out a home folder as coding agents do, with decoys in place of their settings and credentials."""

import json
import shutil

from tests.support.agent_logs import write
from tests.support.runs import FIXTURES, assistant, user

CHAT = "5e551011-0000-4000-8000-000000000002"
EXTENSIONS = ".config/Code/User/globalStorage"
# For each agent: its folder, where its sample goes, and the other files that it keeps.
HOMES = {
    "Gemini CLI": (
        ".gemini",
        {"tmp/shop/chats/session-1.jsonl": "gemini-cli/session.jsonl"},
        "oauth_creds.json settings.json tmp/shop/logs.json tmp/shop/checkpoint-a.json history/shop/a.json",
    ),
    "Copilot CLI": (
        ".copilot",
        {f"session-state/{CHAT}/events.jsonl": "copilot-cli/events.jsonl"},
        f"config.json logs/a.log session-state/{CHAT}/workspace.yaml session-state/{CHAT}/files/a.json",
    ),
    "Cursor": (
        ".cursor",
        {f"projects/shop/agent-transcripts/{CHAT}/{CHAT}.jsonl": "cursor/transcript.jsonl"},
        "mcp.json cli-config.json extensions/a.json projects/shop/terminals/1.txt",
    ),
    "Cline": (
        f"{EXTENSIONS}/saoudrizwan.claude-dev",
        {"tasks/1772442000000/api_conversation_history.json": "cline/api_conversation_history.json"},
        "settings/cline_mcp_settings.json state/taskHistory.json tasks/1772442000000/focus_chain.md",
    ),
    "OpenCode": (".local/share/opencode", {}, "auth.json log/a.log storage/todo/a.json snapshot/a/config"),
    "OpenHands": (".openhands", {}, "agent_settings.json settings.json mcp.json conversations/c1/TASKS.json"),
}


def lay_out_home(home, agent):
    name, logs, others = HOMES[agent]
    folder = home / name
    for other in others.split():
        write(folder / other, [{"messages": [user("sk-decoy"), assistant("sk-decoy")]}])
    for target, source in logs.items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(FIXTURES / source, folder / target)
    if agent == "Cline":
        write(folder / "tasks/1772442000000/ui_messages.json", [[]])
    elif agent == "OpenCode":
        export = json.loads((FIXTURES / "opencode/export.json").read_text())
        write(folder / "storage/session/global/ses_shop1.json", [export["info"]])
        for message in export["messages"]:
            write(folder / f"storage/message/ses_shop1/{message['info']['id']}.json", [message["info"]])
            for at, part in enumerate(message["parts"]):
                write(folder / f"storage/part/{message['info']['id']}/prt_{at}.json", [part])
    elif agent == "OpenHands":
        *events, update = json.loads((FIXTURES / "openhands/sdk-events.json").read_text())
        write(folder / "conversations/c1/base_state.json", [{"id": "c1", "agent": {}, "stats": update["value"]}])
        for at, event in enumerate(events):
            write(folder / f"conversations/c1/events/event-{at:05}-{event['id']}.json", [event])
    return folder
