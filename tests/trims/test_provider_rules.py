"""Cache markers, deferred tools and Claude's signed thinking stay as their providers need them."""

import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.trims import parse_trim
from bloatscope.trims.context import CallContext
from bloatscope.trims.runtime import trim
from ingest.dialects.assemble import assemble
from tests.support.runs import run_of, tool_call, user
from tests.trims.signatures import check_signatures, sign
from tests.trims.strategies import POLICY

MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
DEFERRED = {"defer_loading": True}
SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}


def claude_tool(name, **extra):
    return {"name": name, "input_schema": {"type": "object"}, **extra}


def function(name, **extra):
    return {"type": "function", "name": name, "parameters": {"type": "object"}, **extra}


def claude_request(*messages, model="claude-sonnet-4-6", **extra):
    return {"model": model, "max_tokens": 100, "messages": [user("Get the weather."), *messages], **extra}


def claude_turn(name, result, call_id="c1", *opening):
    return [
        {"role": "assistant", "content": [*opening, {"type": "tool_use", "id": call_id, "name": name, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
    ]


def list_names(request):
    return [tool.get("name", tool.get("type")) for tool in request["tools"]]


def test_the_marker_of_an_unused_tool_moves_to_the_last_tool_that_can_take_it():
    request = claude_request(tools=[claude_tool("used"), claude_tool("idle", **MARKER)])
    response = {"type": "message", "content": claude_turn("used", "")[0]["content"]}
    context = CallContext(analyse(run_of({"request": request, "response": response})), 1)
    assert Plan(context, Recipe(("drop-unused-tools",))).trimmed.request["tools"] == [claude_tool("used", **MARKER)]
    request["tools"].insert(1, claude_tool("later", **DEFERRED))
    trimmed = trim(request, "drop-unused-tools:tools=idle")
    assert trimmed["tools"] == [claude_tool("used", **MARKER), claude_tool("later", **DEFERRED)]


def test_a_marker_inside_a_result_survives_its_rewriting():
    marked = [{"type": "text", "text": POLICY, **MARKER}]
    result = trim(claude_request(*claude_turn("get", marked)), "mask-results:keep=0")["messages"][-1]["content"][0]
    assert result["cache_control"] == MARKER["cache_control"] and POLICY not in result["content"]
    chat = [user("Hi"), tool_call("get", {}), {"role": "tool", "tool_call_id": "c1", "content": marked}]
    assert trim(chat, "mask-results:keep=0")[-1]["content"] == [{"type": "text", "text": "[result cleared]", **MARKER}]


def test_deferred_tools_stay_with_their_search():
    tools = [SEARCH, claude_tool("get_weather"), claude_tool("refund"), claude_tool("rebook", **DEFERRED)]
    assert list_names(trim(claude_request(tools=tools), "tool-search:k=1")) == [SEARCH["name"], "get_weather", "rebook"]


def test_a_tool_that_was_found_stays_with_the_tool_that_found_it():
    found = claude_turn("discover", [{"type": "tool_reference", "tool_name": "refund"}])
    tools = [*map(claude_tool, ("discover", "get_weather", "refund", "idle")), claude_tool("rebook", **DEFERRED)]
    request = claude_request(*found, tools=tools)
    trimmed = trim(request, ["drop-unused-tools:tools=discover+refund+idle", "mask-results:keep=0"])
    assert list_names(trimmed) == ["discover", "get_weather", "refund", "rebook"]
    assert trimmed["messages"] == request["messages"]


def test_the_tools_are_never_all_deferred():
    request = claude_request(tools=[claude_tool("discover"), claude_tool("rebook", **DEFERRED)])
    assert trim(request, "drop-unused-tools:tools=discover") == request


def test_a_namespace_is_narrowed_to_the_members_that_are_kept():
    def namespace(name, *members):
        return {"type": "namespace", "name": name, "description": "Tools.", "tools": list(members)}

    weather, later = function("get_weather"), function("rebook", **DEFERRED)
    tools = [
        namespace("a", weather, function("refund"), later),
        namespace("b", function("ship")),
        {"type": "tool_search"},
    ]
    request = {"model": "gpt-5.4", "input": "Get the weather.", "tools": tools}
    assert trim(request, "tool-search:k=1")["tools"] == [namespace("a", weather, later), tools[2]]
    call = {"type": "function_call", "call_id": "c", "name": "get_weather", "namespace": "a", "arguments": "{}"}
    context = CallContext(analyse(run_of({"request": request, "response": {"output": [call]}})), 1)
    kept = context.apply(parse_trim("drop-unused-tools"), context.parts)
    assert assemble([part.block for part in kept], "openai-responses", {})["tools"] == [
        namespace("a", weather, later),
        tools[2],
    ]


def test_a_result_that_the_provider_reads_as_a_structure_is_not_masked():
    output = [{"stdout": POLICY, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    items = [
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "c", "output": output},
    ]
    request = {"input": [user("List it."), *items]}
    assert trim(request, "mask-results:keep=0") == request


def run_thinking_agent(model, policy, steps=9):
    """Each reply's thinking is signed with the messages that were sent for it. Returns those of each call."""
    history, calls = [], []
    for step in range(steps):
        calls.append(trim(claude_request(*history, model=model), policy)["messages"])
        thinking = {"type": "thinking", "thinking": f"Step {step}.", "signature": sign(calls[-1])}
        history += claude_turn("get", f"{step} {POLICY}", f"c{step}", thinking)
    return calls


@pytest.mark.parametrize("model", ["claude-opus-5-5", "us.anthropic.claude-fable-5-1"])
def test_only_thinking_whose_input_changed_is_dropped(model):
    checked = [check_signatures(messages) for messages in run_thinking_agent(model, "mask-results:keep=1,step=4")]
    assert all(map(all, checked))
    # The fifth result sets off a step. The first thinking stands before the change, and later ones are signed with it.
    assert [len(found) for found in checked] == [0, 1, 2, 3, 4, 1, 2, 3, 4]


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-5", "deepseek-v4-pro"])
def test_models_that_do_not_check_the_input_keep_all_thinking(model):
    assert len(check_signatures(run_thinking_agent(model, "mask-results:keep=1,step=4")[-1])) == 8
