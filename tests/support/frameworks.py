"""Runs each framework's real agent against a scripted server, and returns what the framework would save."""

import asyncio
import itertools
import json
import os

import pytest

from tests.support.model_server import Raw

INSTRUCTIONS, QUESTION, ANSWER = "You run the library desk.", "Is the atlas in?", "It is on loan."
SETTINGS = ("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "LOGFIRE_", "OTEL_")


@pytest.fixture(autouse=True)
def no_keys_or_telemetry(monkeypatch):
    for name in list(os.environ):
        if name.startswith(SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


def find_book(title: str) -> str:
    """Look a book up in the catalogue."""
    return f"{title}: on loan until Friday"


def make_script():
    """Call the tool and answer in turn. Call N reports 100 × N tokens of input, 40 of them cached."""
    numbers = itertools.count(1)

    def reply(seen):
        n = next(numbers)
        function = {"name": "find_book", "arguments": '{"title":"atlas"}'}
        cached, total = {"cached_tokens": 40}, {"total_tokens": 100 * n + 9}
        if seen.path.endswith("/responses"):
            text = [{"type": "output_text", "text": ANSWER, "annotations": []}]
            said = {"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed", "content": text}
            call = {"type": "function_call", "id": f"fc_{n}", "call_id": f"c{n}", **function}
            usage = {"input_tokens": 100 * n, "output_tokens": 9, "input_tokens_details": cached, **total}
            body = {"object": "response", "created_at": 1, "status": "completed", "output": [call if n % 2 else said]}
            # The API repeats these in its response, which is where some instrumentations find them.
            body |= {key: seen.body.get(key) for key in ("instructions", "tools")}
        else:
            calls = [{"id": f"c{n}", "type": "function", "function": function}]
            message = {"role": "assistant", **({"tool_calls": calls} if n % 2 else {"content": ANSWER})}
            choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if n % 2 else "stop"}
            usage = {"prompt_tokens": 100 * n, "completion_tokens": 9, "prompt_tokens_details": cached, **total}
            body = {"object": "chat.completion", "created": 1, "choices": [choice]}
        return Raw(200, json.dumps({"id": f"resp_{n}", "model": "gpt-4.1", "usage": usage} | body))

    return reply


def make_langgraph_agent(url, api="chat"):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    model = ChatOpenAI(model="gpt-4.1", base_url=url, api_key="none", use_responses_api=api == "responses")
    return create_agent(model, [find_book], system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver())


def make_openai_agent(url):
    import agents
    from openai import AsyncOpenAI

    model = agents.OpenAIResponsesModel("gpt-4.1", AsyncOpenAI(base_url=url, api_key="none"))
    return agents.Agent("Desk", instructions=INSTRUCTIONS, tools=[agents.function_tool(find_book)], model=model)


def make_pydantic_agent(url, tool=find_book):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("gpt-4.1", provider=OpenAIProvider(base_url=url, api_key="none"))
    return Agent(model, instructions=INSTRUCTIONS, tools=[tool])


def save_langgraph(url, api="chat"):
    """Return one run in each of the ways to save it, by name."""
    from langchain_core.load import dumpd
    from langchain_core.messages import messages_to_dict

    agent, config = make_langgraph_agent(url, api), {"configurable": {"thread_id": "desk-7"}}
    state = agent.invoke({"messages": [("user", QUESTION)]}, config)
    history = [{"values": dumpd(step.values), "config": step.config} for step in agent.get_state_history(config)]
    return {
        "messages": messages_to_dict(state["messages"]),
        "state": dumpd(state),
        "model_dump": {"messages": [message.model_dump() for message in state["messages"]]},
        "history": history,
        "checkpoint": dumpd(agent.checkpointer.get(config)),
    }


def save_openai_agents(url):
    import agents

    config = agents.RunConfig(tracing_disabled=True)
    return asyncio.run(agents.Runner.run(make_openai_agent(url), QUESTION, run_config=config)).to_input_list()


def save_pydantic_ai(url):
    return json.loads(asyncio.run(make_pydantic_agent(url).run(QUESTION)).all_messages_json())
