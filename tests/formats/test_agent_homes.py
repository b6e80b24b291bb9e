"""Loading a coding agent's home folder, and finding the ones that a user has."""

import json
import shutil

import pytest

from bloatscope.loading.loader import load
from ingest.folders import find_agent_folders
from tests.support.agent_homes import HOMES, lay_out_home
from tests.support.agent_logs import write
from tests.support.runs import FIXTURES


@pytest.mark.parametrize("agent", HOMES)
@pytest.mark.parametrize("copied", [False, True])
def test_a_home_folder_gives_its_session_and_nothing_else_without_a_word(store, tmp_path, agent, copied):
    folder = lay_out_home(tmp_path / "home", agent)
    if copied:
        folder = tmp_path / shutil.make_archive(tmp_path / "copy", "zip", folder)
    assert load(store, [folder]).problems == []
    assert store.rows("SELECT calls FROM runs") == [{"calls": 2}]
    assert set(load(store, [folder]).runs.values()) <= {"unchanged"}


def test_a_conversations_usage_comes_from_its_state_whichever_file_is_named(store, tmp_path):
    conversation = lay_out_home(tmp_path, "OpenHands") / "conversations/c1"
    for source in (conversation, conversation / "base_state.json"):
        assert load(store, [source]).problems == []
        assert store.rows("SELECT sum(reported_tokens) AS tokens FROM calls") == [{"tokens": 1450}]


def test_numbered_event_files_are_read_in_the_order_of_their_numbers(store, tmp_path):
    for event in json.loads((FIXTURES / "openhands/output.jsonl").read_text())["history"]:
        write(tmp_path / f".openhands/sessions/s1/events/{event['id'] + 8}.json", [event])
    assert load(store, [tmp_path / ".openhands"]).problems == []
    assert store.rows("SELECT tool_result_tokens > 0 AS has FROM calls ORDER BY call") == [
        {"has": False},
        {"has": True},
    ]


def test_only_agents_with_a_session_are_found(tmp_path):
    folders = {agent: lay_out_home(tmp_path, agent) for agent in HOMES}
    write(tmp_path / ".codex" / "auth.json", [{}])
    assert dict(find_agent_folders(tmp_path)) == folders
