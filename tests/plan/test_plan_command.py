import json

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.trims.policy import read_policy
from ingest.errors import Refusal
from tests.plan.agents import lean, spaced
from tests.support.stories import stored

KEY = "sk-ant-api03-" + "Zq7Lm2Xv9Bn4Kd8Rt1Wy6Hs3Jf5Gp0Ac" * 3


def plan(*words):
    return CliRunner().invoke(app, ["plan", *map(str, words)], catch_exceptions=False)


@pytest.fixture
def two_agents(store):
    stored(store, *map(spaced, range(6)), *(lean(number, agent="pinger") for number in range(6)))


def test_it_prints_the_plan_and_saves_the_policy_of_the_agent_that_saves_most(two_agents, tmp_path):
    result = plan("--save", tmp_path / "policy.toml", "--runs-per-month", 200_000)
    assert "1. Write tool results compactly" in result.stdout
    assert "at 100,000 runs a month" in result.stdout
    assert "Nothing is worth doing" in result.stdout
    assert list(map(str, read_policy(tmp_path / "policy.toml"))) == ["shrink-results"]
    plan("--save", tmp_path / "policy.toml", "--agent", "Pinger")
    assert read_policy(tmp_path / "policy.toml") == []


def test_json_follows_the_filter(two_agents):
    (agent,) = json.loads(plan("--json", "--where", "agent=shop").stdout)["agents"]
    share = agent["changes"][0]["saving"]["share"]
    assert 0 < share["low"] < share["estimate"] < share["high"] < 1


def test_exports_keep_trace_text_as_text_and_mask_credentials(store, tmp_path):
    stored(store, *(spaced(number, agent=f"<script>x</script>\n{KEY}") for number in range(3)))
    plan("--html", tmp_path / "plan.html", "--save", tmp_path / "policy.toml")
    page = (tmp_path / "plan.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert KEY[:20] not in page + (tmp_path / "policy.toml").read_text() + plan("--json").stdout
    assert list(map(str, read_policy(tmp_path / "policy.toml"))) == ["shrink-results"]


@pytest.mark.parametrize(
    "words", [("--json", "--html", "x.html"), ("--save", "policy.txt"), ("--runs-per-month", 0), ("--agent", "shop")]
)
def test_wrong_options_are_usage_errors(store, words):
    assert plan(*words).exit_code == 2


def test_what_cannot_be_done_is_refused_with_its_cause(store, tmp_path):
    with pytest.raises(Refusal, match="no runs"):
        plan()
    stored(store, lean(0))
    with pytest.raises(Refusal, match="It has: shop"):
        plan("--save", tmp_path / "policy.toml", "--agent", "bank")
    with pytest.raises(Refusal, match="cannot be written"):
        plan("--save", tmp_path / "missing" / "policy.toml")
    with pytest.raises(Refusal, match="is the store"):
        plan("--html", store.path)
