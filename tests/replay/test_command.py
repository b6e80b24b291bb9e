import json

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.demo import load_demo
from bloatscope.replay.judges import JUDGES
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, ships_to_the_first_address
from tests.support.app import bloatscope
from tests.support.model_server import Raw, model_server
from tests.support.runs import shared

INCIDENT = ["replay", "old-address", "--call", "31", "--trim", "drop-superseded"]


@pytest.fixture(autouse=True)
def _demo(store):
    load_demo(store, only=["old-address"])


def run(*words):
    return CliRunner().invoke(app, [*INCIDENT, *words])


def test_with_no_model_it_shows_both_sides_and_says_how_to_connect_one():
    done = run()
    assert done.exit_code == 0
    assert "shorter" in done.stdout and OLD_ADDRESS in done.stdout
    assert "--endpoint URL" in done.stderr


def test_a_dry_run_sends_nothing_and_prints_what_would_be_sent():
    with model_server(ships_to_the_first_address) as server:
        dry = json.loads(run("--endpoint", server.url, "--dry-run", "--json").stdout)
        assert not server.requests
        done = run("--endpoint", server.url, "--repeat", "4", "--json")
    wet = json.loads(done.stdout)
    assert dry["original"]["replies"] == [] and dry["trimmed"]["tokens"] < dry["original"]["tokens"]
    for side, address in (("original", OLD_ADDRESS), ("trimmed", NEW_ADDRESS)):
        assert sum(seen.body == dry[side]["request"] for seen in server.requests) == 4
        assert [address in reply["tool_calls"][0]["arguments"] for reply in wet[side]["replies"]] == [True] * 4
    assert wet["verdict"]["result"] == "better"
    assert "about $" in done.stderr


def test_a_policy_file_gives_the_same_request_as_its_trims(tmp_path):
    (policy := tmp_path / "policy.toml").write_text('trims = ["mask-results:keep=1"]')
    exports = [
        run(*words, "--export", "json").stdout
        for words in (["--trim", str(policy)], ["--trim", "mask-results:keep=1"], [])
    ]
    assert exports[0] == exports[1] != exports[2]


def test_the_cause_is_found_from_the_command_line():
    with model_server(ships_to_the_first_address) as server:
        done = run("--endpoint", server.url, "--find-cause")
    assert f"The cause is in 1 place. User: “My delivery address is {OLD_ADDRESS}.”" in done.stdout


def test_failed_requests_exit_with_1_and_still_print_the_json():
    with model_server(lambda seen: Raw(401)) as server:
        done = bloatscope(*INCIDENT, "--endpoint", server.url, "--json")
    assert done.returncode == 1
    assert "did not accept the key" in done.stderr and "Traceback" not in done.stderr
    assert json.loads(done.stdout)["verdict"]["result"] == "no-replies"


def test_a_reply_cannot_drive_the_terminal():
    with model_server(lambda seen: "\x1b]0;title\x07 hello") as server:
        done = run("--endpoint", server.url, "--repeat", "1")
    assert "hello" in done.stdout and "\x1b" not in done.stdout


def test_wrong_usage_exits_with_2_and_a_refusal_with_1():
    assert run("--trim", "mask-results:keep=many").exit_code == 2
    done = bloatscope("replay", "old-address", "--call", "999")
    assert done.returncode == 1 and "There is no call 999" in done.stderr


def test_the_help_names_every_judge():
    text = "".join(run("--help").stdout.split())
    assert [name for name in JUDGES if name not in text] == []


def test_a_real_run_is_trimmed():
    folder = shared("corpus/tau2-bench")
    assert (
        bloatscope("load", folder / "gpt-4.1-retail.json.gz", "--tools", folder / "tools/retail.json").returncode == 0
    )
    trims = ["--trim", "drop-unused-tools", "--trim", "drop-superseded"]
    sides = json.loads(bloatscope("replay", "50f23490", "--call", "17", *trims, "--dry-run", "--json").stdout)
    original, trimmed = (sides[name]["request"] for name in ("original", "trimmed"))
    assert (len(original["tools"]), len(trimmed["tools"])) == (16, 5)

    def statuses(request):
        records = [
            json.loads(m["content"]) for m in request["messages"] if (m["content"] or "").startswith('{"order_id')
        ]
        return [record.get("status") for record in records if record["order_id"] == "#W9373487"]

    assert (statuses(original), statuses(trimmed)) == (["pending", "cancelled"], [None, "cancelled"])
