"""Each framework's real agent runs against a scripted server, with and without its hook."""

import asyncio
import json
import os

import pytest

from bloatscope.trims.runtime import trim
from ingest.errors import Refusal
from tests.support.model_server import Raw, model_server
from tests.support.provider_rules import check_request
from tests.trims.signatures import check_signatures, sign
from tests.trims.strategies import POLICY

STEPS = 16
QUESTION = "Audit every order in the ledger."
INSTRUCTIONS = "You audit orders."


@pytest.fixture(autouse=True)
def _no_keys_or_telemetry(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "LOGFIRE_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


def get_order(number: int, remark: str) -> str:
    """Get an order from the ledger."""
    lines = [{"sku": f"K{number}-{line}", "quantity": line} for line in range(3)]
    return json.dumps({"lines": lines, "note": f"{POLICY * 4} See INV-{number:04}. {POLICY * 4}"}, indent=2)


def send_flowers(address: str) -> str:
    """Send a bouquet."""
    return "Sent."


def make_script():
    """Call the tool `STEPS` times, each time with a long argument, and then answer."""
    numbers = iter(range(STEPS + 1))

    def reply(seen):
        n = next(numbers)
        function = {"name": "get_order", "arguments": json.dumps({"number": n, "remark": POLICY * 2}, separators=",:")}
        common = {"id": f"r{n}", "model": "gpt-4.1"}
        if seen.path.endswith("/responses"):
            text = [{"type": "output_text", "text": "All sound.", "annotations": []}]
            said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": text}
            call = {"type": "function_call", "id": f"fc_{n}", "call_id": f"c{n}", **function}
            output = [{"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "x"}]
            output.append(said if n == STEPS else call)
            body = {"object": "response", "created_at": 1, "status": "completed", "output": output}
        else:
            calls = [{"id": f"c{n}", "type": "function", "function": function}]
            message = {"role": "assistant", **({"content": "All sound."} if n == STEPS else {"tool_calls": calls})}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            body = {"object": "chat.completion", "created": 1, "choices": [choice]}
        return Raw(200, json.dumps(common | body))

    return reply


def run_langchain(url, api, policy, *, asynchronous=False):
    pytest.importorskip("langchain_openai")
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from bloatscope.trims.hooks.langchain import TrimMiddleware

    model = ChatOpenAI(model="gpt-4.1", base_url=url, api_key="none", use_responses_api=api == "responses")
    hooks = [TrimMiddleware(policy)] if policy else []
    agent = create_agent(model, [get_order, send_flowers], system_prompt=INSTRUCTIONS, middleware=hooks)
    given = {"messages": [("user", QUESTION)]}
    messages = (asyncio.run(agent.ainvoke(given)) if asynchronous else agent.invoke(given))["messages"]
    return messages[-1].text, [message.content for message in messages if message.type == "tool"]


def run_openai_agents(url, api, policy):
    agents = pytest.importorskip("agents")
    from openai import AsyncOpenAI

    from bloatscope.trims.hooks.openai_agents import make_trim_filter

    kind = agents.OpenAIResponsesModel if api == "responses" else agents.OpenAIChatCompletionsModel
    tools = [agents.function_tool(get_order), agents.function_tool(send_flowers)]
    model = kind("gpt-4.1", AsyncOpenAI(base_url=url, api_key="none"))
    agent = agents.Agent("Auditor", instructions=INSTRUCTIONS, tools=tools, model=model)
    config = agents.RunConfig(tracing_disabled=True, call_model_input_filter=policy and make_trim_filter(policy))
    result = asyncio.run(agents.Runner.run(agent, QUESTION, run_config=config, max_turns=STEPS + 1))
    return result.final_output, [item["output"] for item in result.to_input_list() if "output" in item]


def run_pydantic_ai(url, api, policy):
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from bloatscope.trims.hooks.pydantic_ai import TrimCapability

    kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
    model = kind("gpt-4.1", provider=OpenAIProvider(base_url=url, api_key="none"))
    hooks = [TrimCapability(policy)] if policy else []
    agent = Agent(model, instructions=INSTRUCTIONS, tools=[get_order, send_flowers], capabilities=hooks)
    result = asyncio.run(agent.run(QUESTION))
    parts = [part for message in result.all_messages() for part in message.parts]
    return result.output, [part.content for part in parts if part.part_kind == "tool-return"]


FRAMEWORKS = [run_langchain, run_openai_agents, run_pydantic_ai]


def record(run, api, policy, **options):
    """Return the requests that reached the server, once the agent has finished with its own history whole."""
    with model_server(make_script()) as server:
        answer, results = run(server.url, api, policy, **options)
    assert (answer, results) == ("All sound.", [get_order(number, "") for number in range(STEPS)])
    requests = [{key: value for key, value in seen.body.items() if key != "stream"} for seen in server.requests]
    for request in requests:
        check_request(f"openai-{api}", request)
    return requests


def list_said(request):
    """List the texts, arguments and results in order, since each framework wraps them in its own way."""
    said = []
    for item in request.get("messages") or request["input"]:
        calls = [call["function"] for call in item.get("tool_calls") or ()] + [item] * ("arguments" in item)
        content = item.get("content") or item.get("output") or []
        said += [content] if isinstance(content, str) else [piece["text"] for piece in content]
        said += [json.loads(call["arguments"]) for call in calls]
    return said


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("run", FRAMEWORKS)
def test_the_server_gets_what_trim_makes_of_the_untrimmed_request(run, api):
    untrimmed = record(run, api, None)
    for policy in ("auto", "sliding-window:messages=4", "working-state:keep=4"):
        trimmed = record(run, api, policy)
        assert len(json.dumps(trimmed[-1])) < 0.7 * len(json.dumps(untrimmed[-1]))
        assert INSTRUCTIONS in json.dumps(trimmed[-1])
        for given, sent in zip(untrimmed, trimmed, strict=True):
            assert list_said(sent) == list_said(trim(given, policy))


def test_the_langchain_hook_also_serves_an_asynchronous_agent():
    assert record(run_langchain, "chat", "auto", asynchronous=True) == record(run_langchain, "chat", "auto")


@pytest.mark.parametrize("run", [run_langchain, run_pydantic_ai])
def test_a_hook_narrows_the_tools(run):
    requests = record(run, "chat", "tool-search:k=1")
    assert {tool["function"]["name"] for request in requests for tool in request["tools"]} == {"get_order"}


@pytest.mark.parametrize(
    ("run", "policy", "message"),
    [
        (run_langchain, "project-fields", "needs hindsight"),
        (run_pydantic_ai, "summarize", "keeps a state"),
        (run_openai_agents, "tool-search", "lets no filter change the tools"),
    ],
)
def test_a_policy_that_a_hook_cannot_apply_is_refused_before_any_call(run, policy, message):
    with model_server() as server, pytest.raises(Refusal, match=message):
        run(server.url, "chat", policy)
    assert not server.requests


def test_a_hook_sends_claude_only_the_thinking_whose_input_still_stands():
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    from bloatscope.trims.hooks.pydantic_ai import TrimCapability

    def reply(seen):
        n = len(seen.body["messages"]) // 2
        call = {"type": "tool_use", "id": f"c{n}", "name": "get_order", "input": {"number": n, "remark": ""}}
        thinking = {"type": "thinking", "thinking": f"Step {n}.", "signature": sign(seen.body["messages"])}
        content = [thinking, {"type": "text", "text": "All sound."} if n == STEPS else call]
        body = {"id": f"m{n}", "type": "message", "role": "assistant", "model": "claude-opus-5-5", "content": content}
        return Raw(
            200, json.dumps(body | {"stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}})
        )

    with model_server(reply) as server:
        model = AnthropicModel("claude-opus-5-5", provider=AnthropicProvider(base_url=server.origin, api_key="none"))
        settings = {"max_tokens": 100, "cache": False}
        agent = Agent(model, tools=[get_order], capabilities=[TrimCapability()], model_settings=settings)
        assert asyncio.run(agent.run(QUESTION)).output == "All sound."
    checked = [check_signatures(seen.body["messages"]) for seen in server.requests]
    assert all(map(all, checked))
    assert 1 < len(checked[-1]) < STEPS
