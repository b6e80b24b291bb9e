import json
import shutil
import subprocess
import sys
import typing

import anthropic
import pytest
from anthropic.types import AnthropicBetaParam, ToolUnionParam
from anthropic.types.beta import BetaContextManagementConfigParam
from pydantic import TypeAdapter

from bloatscope.replay.export import export_request, list_equivalents, write_own_code
from bloatscope.replay.plan import Plan
from bloatscope.trims import TRIMS
from ingest.dialects.assemble import rebuild
from tests.replay.scenes import incident, last_call, planned, send
from tests.replay.test_receipts import PROVIDERS
from tests.replay.test_warnings import in_dialect
from tests.support.conversations import MODELS
from tests.support.model_server import model_server
from tests.support.runs import system, tool, tool_turn, user

AWKWARD = "It's \"$HOME\" `echo no` $(echo no) \\ ''' \nJSON\n \x1b[2J é 🙂"


@pytest.mark.parametrize(("form", "runner"), [("curl", ["sh"]), ("python", [sys.executable, "-"])])
def test_an_export_sends_the_same_request_and_holds_no_key(form, runner, monkeypatch):
    if form == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    monkeypatch.setenv("BLOATSCOPE_ENDPOINT_KEY", "from-the-shell")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with model_server() as server:
        side = planned(last_call([user(AWKWARD)]), endpoint=server.endpoint(key="typed-key")).trimmed
        script = export_request(side, form)
        done = subprocess.run(runner, input=script.encode(), capture_output=True, check=True)
    assert "typed-key" not in script and "\x1b" not in script
    assert server.requests[0].body == side.request == json.loads(export_request(side, "json"))
    assert server.requests[0].headers["authorization"] == "Bearer from-the-shell"
    assert b"Hello." in done.stdout


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize(("form", "runner"), [("curl", ["sh"]), ("python", [sys.executable, "-"])])
def test_an_export_goes_where_run_goes_with_the_same_headers(dialect, form, runner, monkeypatch):
    if form == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    monkeypatch.setenv(PROVIDERS[dialect].key_variable, "test-key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with model_server() as server:
        endpoint = server.stand_in(PROVIDERS[dialect], MODELS[dialect], max_tokens=64_000)
        side = planned(in_dialect(dialect), endpoint=endpoint).trimmed
        send(endpoint, side.request)
        done = subprocess.run(runner, input=export_request(side, form).encode(), capture_output=True, check=True)
    names = ("authorization", "x-api-key", "x-goog-api-key", "anthropic-version", "anthropic-beta")
    ours, exported = ((seen.path, seen.body, list(map(seen.headers.get, names))) for seen in server.requests)
    assert ours == exported and b"Hello." in done.stdout


def one_turn(results):
    turns = [turn for n in range(results) for turn in tool_turn("get_note", {"n": n}, f"note-{n} " * 200, f"c{n}")]
    return [system("Be brief."), user("Read the notes."), *turns]


def list_snippets(product):
    plan = planned(last_call(one_turn(6), tools=[tool("get_note"), tool("idle")], model="gpt-4.1"), *TRIMS)
    return {
        trim.NAME: one.code for trim in plan.trims for one in list_equivalents(plan, trim) if one.product == product
    }


@pytest.mark.parametrize("name", list_snippets("Anthropic"))
def test_each_setting_for_anthropic_runs_and_fits_the_sdks_types(name):
    tools = [{"name": "get_note", "input_schema": {"type": "object"}}]
    request = {"model": "claude-opus-4-6", "max_tokens": 10, "messages": [user("Hi")]}
    with model_server() as server:
        client = anthropic.Anthropic(api_key="test-key", base_url=server.origin)
        exec(list_snippets("Anthropic")[name], scope := {"client": client, "request": request, "tools": tools})
    if name == "tool-search":
        TypeAdapter(list[ToolUnionParam]).validate_python(scope["tools"])
        assert [one.get("defer_loading") for one in scope["tools"]] == [None, True]
    else:
        (seen,) = server.requests
        adapter = TypeAdapter(BetaContextManagementConfigParam)
        assert len(list(adapter.validate_python(seen.body["context_management"])["edits"])) == 1
        assert seen.headers["anthropic-beta"] in typing.get_args(typing.get_args(AnthropicBetaParam)[1])


@pytest.mark.parametrize("name", list_snippets("LangChain"))
def test_each_setting_for_langchain_runs_and_keeps_a_conversation_of_one_user_turn(name, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    from langchain_core.language_models.fake_chat_models import FakeListChatModel
    from langchain_core.messages import convert_to_messages
    from langchain_core.runnables import RunnableLambda
    from langchain_core.tools import StructuredTool

    inputs = []

    class Model(FakeListChatModel):
        def bind_tools(self, tools, **_):
            return self

        def with_structured_output(self, schema, **_):
            return RunnableLambda(lambda _: {"tools": ["get_note"]})

        def _call(self, messages, *args, **more):
            inputs.append(messages)
            return "Done."

    tools = [
        StructuredTool.from_function(lambda: "", name=each, description="A tool.") for each in ("get_note", "idle")
    ]
    messages = convert_to_messages(one_turn(15))
    exec(
        list_snippets("LangChain")[name],
        scope := {"model": Model(responses=[""]), "tools": tools, "messages": messages},
    )
    if "agent" in scope:
        scope["agent"].invoke({"messages": messages})
    text = str([message.content for message in (inputs[-1] if inputs else scope["messages"])])
    assert "note-14" in text and ("Read the notes." in text or name == "summarize")
    assert ("note-0 " not in text) == (name in ("mask-results", "summarize", "sliding-window"))
    assert (len(scope["tools"]) == 1) == (name == "drop-unused-tools")


@pytest.mark.parametrize("name", TRIMS)
def test_the_code_for_ones_own_agent_sends_what_the_replay_sent(name):
    plan = planned(context := incident("old-address"), name)
    if not (snippet := write_own_code(plan.trims)):
        assert plan.trims[0].hindsight
        return
    written = dict.fromkeys(plan.prompts.wanted, "A summary.")
    scope = {"request": rebuild(context.run, context.call), "ask_model": lambda prompt: "A summary."}
    exec(snippet.code, scope)
    sent = Plan(context, plan.recipe, None, written).trimmed.request
    assert (scope["request"]["messages"], scope["request"]["tools"]) == (sent["messages"], sent["tools"])
