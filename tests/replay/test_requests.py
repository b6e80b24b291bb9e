"""Requests that providers accept, with no side effects. The rules are checked against the SDKs' own types."""

import json
import typing

import pytest
from anthropic.types import AnthropicBetaParam
from anthropic.types.beta import BetaStopReason, BetaToolUnionParam
from anthropic.types.beta import message_create_params as messages
from openai.types.chat import completion_create_params as chat
from openai.types.responses import ToolParam
from openai.types.responses import response_create_params as responses

from bloatscope.analysis.pipeline import analyse
from bloatscope.providers import wire
from bloatscope.providers.answers import read_answer
from bloatscope.providers.endpoints import Endpoint, Provider, connect_from_options
from bloatscope.replay.export import export_request
from bloatscope.trims import parameters
from bloatscope.trims.context import CallContext
from ingest.model import Kind, Role, make_block
from tests.replay.scenes import planned, send
from tests.replay.test_warnings import in_dialect, kinds, scene_of
from tests.support.model_server import model_server
from tests.support.provider_rules import check_request
from tests.support.runs import FIXTURES, read

MCP = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.example/mcp", "require_approval": "never"}
FUNCTION = {"type": "function", "name": "lookup", "parameters": {"type": "object"}}
ASK = {"role": "user", "content": "Refund order 7."}
SDK_TYPES = {
    "openai-chat": chat.CompletionCreateParamsStreaming,
    "openai-responses": responses.ResponseCreateParamsStreaming,
    "anthropic-messages": messages.MessageCreateParamsStreaming,
}
# The API version that Bloatscope asks for has these. The SDK's own version does not.
SAMPLING = {"temperature", "top_p", "top_k"}


def case(name):
    (path,) = (FIXTURES / "requests").glob(f"{name}.*")
    (run,) = read(path.read_bytes(), path.name)[0]
    return CallContext(analyse(run), len(run.calls))


def at_home(name, model=None):
    context = case(name)
    return planned(context, endpoint=connect_from_options(None, model, context.call.model))


def list_tool_types(union):
    hints = (typing.get_type_hints(member).get("type") for member in typing.get_args(union))
    return {name for hint in hints for name in typing.get_args(hint) if isinstance(name, str)}


@pytest.fixture(autouse=True)
def _keys(no_real_model, monkeypatch):
    """These only make a plan choose the provider. Nothing here is sent to one."""
    for name in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_API_KEY", "test-key")


@pytest.mark.parametrize("name", sorted(path.stem for path in (FIXTURES / "requests").iterdir()))
def test_a_request_has_only_the_sdks_fields_and_leaves_nothing_with_the_provider(name):
    plan = at_home(name)
    body = plan.original.request
    assert body.keys() - SAMPLING <= SDK_TYPES[plan.dialect].__annotations__.keys()
    assert body.get("store") is (None if plan.dialect == "anthropic-messages" else False)
    assert not body.keys() & {"metadata", "conversation", "previous_response_id", "prompt", "thread"}
    assert not body.keys() & {"background", "background_options"}


@pytest.mark.parametrize("dialect", SDK_TYPES)
def test_every_field_of_the_sdk_is_either_sent_or_withheld_on_purpose(dialect):
    fields = SDK_TYPES[dialect].__annotations__.keys()
    inputs = {"messages", "input", "instructions", "system", "tools", "functions"}
    headers = {"betas", "workspace_id", "server_timeout_minutes"}
    undecided = parameters.keep_resendable(dict.fromkeys(fields)).keys() - parameters.ACCEPTED[dialect]
    assert undecided <= inputs | headers
    assert parameters.ACCEPTED[dialect] - SAMPLING <= fields


def test_every_beta_header_is_one_that_the_sdk_knows():
    assert set(wire._ANTHROPIC_BETAS.values()) <= set(typing.get_args(typing.get_args(AnthropicBetaParam)[1]))


def test_of_claudes_stop_reasons_only_the_normal_ones_can_be_good():
    said = [make_block(Kind.TEXT, Role.ASSISTANT, "Shipping.")]
    usable = {reason for reason in typing.get_args(BetaStopReason) if not read_answer(said, reason).defect}
    assert usable == {"end_turn", "stop_sequence", "tool_use", "compaction"}


def test_of_the_sdks_tools_only_those_that_the_caller_runs_and_tool_search_are_sent():
    tools = [{"type": name, "name": name} for name in list_tool_types(ToolParam)]
    sent = planned(scene_of({"model": "gpt-5", "tools": tools, "input": [ASK]})).original.request["tools"]
    assert {tool["type"] for tool in sent} == {
        *("function", "custom", "namespace", "tool_search"),
        *("computer", "computer_use_preview", "shell", "local_shell", "apply_patch"),
    }
    tools = [{"type": name, "name": name} for name in list_tool_types(BetaToolUnionParam)]
    sent = planned(in_dialect("anthropic-messages", tools=tools)).original.request["tools"]
    families = {tool["type"].partition("_")[0] for tool in sent}
    assert families == {"bash", "text", "computer", "browser", "memory", "wait", "tool"}


def test_an_mcp_server_inside_the_input_is_not_sent_and_the_warning_names_it():
    plan = at_home("input-tools")
    assert "shop" not in json.dumps(plan.original.request) and "tools" not in plan.original.request
    (warning,) = (one.detail for one in plan.warnings if one.kind == "hosted-tools")
    assert "web_search" in warning and "the MCP server shop" in warning


@pytest.mark.parametrize(
    "request_body",
    [
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [MCP, FUNCTION]}, ASK]},
        {"input": [ASK, {"type": "tool_search_output", "tools": [MCP, FUNCTION]}]},
        {"tools": [FUNCTION], "input": [ASK, {"type": "mcp_approval_response", "approve": True, "reason": "shop"}]},
        {"tools": [FUNCTION, MCP], "tool_choice": {"type": "mcp", "server_label": "shop"}, "input": [ASK]},
        {"tools": [FUNCTION, {"type": "shell", "environment": {"type": "container_reference", "container_id": "shop"}}]}
        | {"input": [ASK]},
        {"tools": [{"functionDeclarations": [{"name": "lookup"}], "googleSearch": {"note": "shop"}}], "contents": "Hi"},
        {
            "max_tokens": 9,
            "tools": [{"name": "lookup", "input_schema": {}}],
            "messages": [
                ASK,
                {
                    "role": "system",
                    "content": [
                        {
                            "type": "tool_addition",
                            "tool": {
                                "type": "tool_definition",
                                "definition": {"type": "web_fetch_20250910", "name": "shop"},
                            },
                        }
                    ],
                },
            ],
        },
    ],
)
def test_no_hosted_tool_is_sent_wherever_it_stands(request_body):
    plan = planned(scene_of(request_body, "some-model"))
    sent = json.dumps(plan.original.request)
    assert "shop" not in sent and "lookup" in sent and "hosted-tools" in kinds(plan)


def test_a_shell_that_the_caller_runs_is_kept():
    assert at_home("shell-local").original.request["tools"] == [{"type": "shell", "environment": {"type": "local"}}]


def test_a_stored_prompt_is_owned_up_to():
    assert "provider-state" in kinds(at_home("prompt-id"))


@pytest.mark.parametrize(("name", "opening"), [("thread", "Never quote salaries"), ("conversation", "Find order 7")])
def test_history_that_the_provider_kept_is_sent_in_full(name, opening):
    plan = at_home(name)
    assert opening in json.dumps(plan.original.request) and not {"unpaired", "provider-state"} & set(kinds(plan))


@pytest.mark.parametrize("name", ["deferred", "namespace"])
def test_deferred_tools_can_still_be_found(name):
    body = at_home(name).original.request
    assert any(tool.get("type", "").startswith("tool_search") for tool in body["tools"])
    assert ("tool_reference" in json.dumps(body)) == (name == "deferred")
    assert {"tool_1", "tool_2"} <= {tool.get("name") for tool in body["tools"]} or name == "namespace"


def test_reasoning_that_only_openais_store_holds_is_left_out():
    stored = {"type": "reasoning", "id": "rs_1", "summary": []}
    call = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "lookup", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "a", "output": "Done"}
    plan = planned(scene_of({"model": "gpt-5", "tools": [FUNCTION], "input": [ASK, stored, call, result]}))
    assert "_1" not in json.dumps(plan.original.request) and "left-out" in kinds(plan)


@pytest.mark.parametrize(("name", "beta"), [("temperature", None), ("computer", "computer-use-2025-11-24")])
def test_run_and_the_exported_curl_use_the_same_version_and_betas(name, beta):
    with model_server() as server:
        side = planned(context := case(name), endpoint=server.stand_in(Provider.ANTHROPIC, context.call.model)).original
        send(side.plan.endpoint, side.request)
    headers, curl = server.requests[0].headers, export_request(side, "curl")
    assert (headers["anthropic-version"], headers.get("anthropic-beta")) == ("2023-06-01", beta)
    assert all(f"{key}: {value}" in curl for key, value in headers.items() if key.startswith("anthropic"))
    assert ("temperature" in side.request) == (name == "temperature")


def test_a_large_limit_is_streamed_and_a_small_one_takes_the_thinking_budget_with_it():
    assert at_home("claude").original.request["stream"]
    context = in_dialect("anthropic-messages", thinking={"type": "enabled", "budget_tokens": 2048})
    endpoint = Endpoint(Provider.ANTHROPIC, context.call.model, max_tokens=100)
    assert "thinking" not in planned(context, endpoint=endpoint).original.request


def test_a_gateways_claude_goes_to_anthropic_under_its_own_name_with_one_sampling_setting():
    body = at_home("openrouter").original.request
    assert (body["model"], body.keys() & SAMPLING) == ("claude-sonnet-4-5", {"temperature"})


def test_a_setting_goes_with_the_one_that_it_depends_on():
    assert at_home("logprobs").original.request["top_logprobs"] == 3
    assert not at_home("logprobs", "gpt-5").original.request.keys() & {"logprobs", "top_logprobs"}


def test_settings_from_telemetry_are_sent():
    body = at_home("otlp-settings").original.request
    assert (body["stop"], body["frequency_penalty"]) == (["Observation:"], 1)


def test_what_a_framework_added_to_the_log_is_not_sent_to_the_provider():
    context = in_dialect("openai-chat", litellm_call_id="x", seed=7)
    plan = planned(context, endpoint=connect_from_options(None, None, context.call.model))
    assert plan.original.request.keys() & {"litellm_call_id", "seed"} == {"seed"} and "settings-dropped" in kinds(plan)


@pytest.mark.parametrize("dialect", ["gemini", "openai-chat", "anthropic-messages"])
def test_gemini_is_asked_in_its_own_shape(dialect):
    with model_server() as server:
        endpoint = server.stand_in(Provider.GEMINI, "gemini-3-pro", max_tokens=50)
        plan = planned(in_dialect(dialect), endpoint=endpoint)
        assert send(endpoint, plan.original.request).text == "Hello."
    (seen,) = server.requests
    check_request("gemini", seen.body)
    assert (seen.path, seen.headers["x-goog-api-key"]) == ("/v1beta/models/gemini-3-pro:generateContent", "test-key")
    assert seen.body["generationConfig"]["maxOutputTokens"] == 50
    assert ("translated" in kinds(plan)) == ("skip_thought" in seen.text) == (dialect != "gemini")
