"""Loading the folders that agents and harnesses lay out."""

import json
import shutil

import pytest

from bloatscope.loading.loader import load
from ingest.walking import walk
from tests.support.agent_logs import ClaudeLog, CodexLog, codex_id, write
from tests.support.runs import FIXTURES, assistant, user

SESSION = "5e551011-0000-4000-8000-000000000001"
# A copy of a user's file, which would load if it were opened.
DECOY = [{"messages": [user("sk-decoy"), assistant("sk-decoy")]}]


def claude_home(home):
    project = home / "projects" / "-src-shop"
    for name, shared in ((SESSION, {}), (f"{SESSION}/subagents/agent-a1", {"agentId": "a1", "isSidechain": True})):
        log = ClaudeLog(prefix=name, **shared)
        log.user("Work")
        log.reply(name, "Done.")
        write(project / f"{name}.jsonl", log.lines)
    for name in (".credentials.json", "history.jsonl", "file-history/x/copy@v1", "plugins/p/example.json"):
        write(home / name, DECOY)
    for name in ("memory/MEMORY.md", "sessions-index.json", f"{SESSION}/tool-results/out.json"):
        write(project / name, DECOY)


def codex_home(home):
    for number, meta in ((10, {}), (20, {"source": {"subagent": "review"}, "parent_thread_id": codex_id(10)})):
        log = CodexLog(number, start=number, **meta)
        log.turn(number + 1, "Work")
        log.answer("Done.", 100)
        write(home / "sessions/2026/03/02" / f"rollout-2026-03-02T09-00-00-{codex_id(number)}.jsonl", log.lines)
    for name in ("auth.json", "config.toml", "history.jsonl", "log/codex-tui.log"):
        write(home / name, DECOY)


@pytest.mark.parametrize(
    ("lay_out", "name"), [(claude_home, ".claude"), (claude_home, "copy"), (codex_home, ".codex"), (codex_home, "copy")]
)
@pytest.mark.parametrize("zipped", [False, True])
def test_a_home_folder_loads_its_sessions_and_nothing_else_without_a_word(store, tmp_path, lay_out, name, zipped):
    source = tmp_path / "home" / name
    lay_out(source)
    if zipped:
        shutil.make_archive(tmp_path / "home", "zip", source.parent)
        source = tmp_path / "home.zip"
    assert not load(store, [source]).problems
    assert store.rows("SELECT title, calls FROM runs") == [{"title": "Work", "calls": 2}]
    assert store.rows("SELECT count(DISTINCT thread) AS threads FROM calls") == [{"threads": 2}]
    assert set(load(store, [source]).runs.values()) <= {"unchanged"}


def test_a_harbor_trial_counts_its_calls_once_though_the_agent_logged_them_too(tmp_path):
    trial = tmp_path / "job" / "task__x1"
    shutil.copytree(FIXTURES / "atif", trial / "agent")
    claude_home(trial / "agent" / "sessions")
    (trial / "result.json").write_text(json.dumps({"trial_name": "task__x1"}))
    assert list(walk(tmp_path)) == [trial / "agent" / "trajectory.json"]


@pytest.mark.parametrize(
    ("sample", "name"),
    [
        ("bedrock/invocations.jsonl", "20260302T09000{}123Z_0123456789abcdef.json"),
        ("litellm/payloads.jsonl", "time-09-00-0{}-123456_chatcmpl-1.json"),
    ],
)
def test_a_conversation_that_a_gateway_delivered_in_several_files_is_one_run(store, tmp_path, sample, name):
    for number, line in enumerate((FIXTURES / sample).read_text().splitlines()):
        write(tmp_path / "logs" / name.format(number), [json.loads(line)])
        assert not load(store, [tmp_path / "logs"]).problems
        assert store.rows("SELECT calls FROM runs") == [{"calls": number + 1}]


def test_an_ordinary_folder_with_like_names_is_read_whole(tmp_path):
    names = ["config.toml", "log.jsonl", "log/more.jsonl", "projects/a/b.json", "samples/c.json", "sessions/d.jsonl"]
    paths = {write(tmp_path / name, DECOY) for name in names}
    assert set(walk(tmp_path)) == paths
