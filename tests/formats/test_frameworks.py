"""What the real frameworks save, after a run against a scripted server."""

import asyncio
import json

import pytest

from ingest.model import Kind, Role
from tests.support import frameworks
from tests.support.frameworks import ANSWER, INSTRUCTIONS, QUESTION, make_script, no_keys_or_telemetry  # noqa: F401
from tests.support.model_server import model_server
from tests.support.runs import read

SAID = [QUESTION, '{"title":"atlas"}', "atlas: on loan until Friday", ANSWER]


def read_saved(value, **layout):
    (run,), problems = read(json.dumps(value, **layout).encode())
    assert not problems
    return run


def list_counts(run):
    return [(call.model, call.usage.input, call.usage.cached, call.usage.output) for call in run.calls]


COUNTS = [("gpt-4.1", 100, 40, 9), ("gpt-4.1", 200, 40, 9)]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_every_way_to_save_a_langgraph_run_gives_that_run(api):
    pytest.importorskip("langchain_openai")
    with model_server(make_script()) as server:
        saved = frameworks.save_langgraph(server.url, api)
    for way, value in saved.items():
        for indent in (None, 2):
            run = read_saved(value, indent=indent)
            assert [block.text for block in run.blocks] == SAID, way
            assert list_counts(run) == COUNTS, way
            assert run.blocks[1].call_id == run.blocks[2].call_id == "c1"
            assert "no system prompt" in run.calls[0].gap
    assert read_saved(saved["history"]).name == "desk-7"


def test_the_items_of_the_agents_sdk_are_a_conversation():
    pytest.importorskip("agents")
    with model_server(make_script()) as server:
        run = read_saved(frameworks.save_openai_agents(server.url))
    assert [block.text for block in run.blocks] == SAID
    assert [len(run.input(call)) for call in run.calls] == [1, 3]


def test_a_pydantic_ai_history_has_its_instructions_and_usage():
    pytest.importorskip("pydantic_ai")
    with model_server(make_script()) as server:
        run = read_saved(frameworks.save_pydantic_ai(server.url))
    assert [block.text for block in run.blocks] == [INSTRUCTIONS, *SAID]
    assert [block.role for block in run.blocks] == [Role.SYSTEM, Role.USER, Role.ASSISTANT, Role.TOOL, Role.ASSISTANT]
    assert list_counts(run) == COUNTS


def test_pydantic_ai_retries_images_and_new_instructions():
    pydantic_ai = pytest.importorskip("pydantic_ai")

    def find_book(title: str) -> str:
        raise pydantic_ai.ModelRetry("Give the author too.")

    with model_server(make_script()) as server:
        agent = frameworks.make_pydantic_agent(server.url, find_book)

        async def talk():
            first = await agent.run([QUESTION, pydantic_ai.BinaryContent(b"cover", media_type="image/png")])
            return await agent.run("And now?", message_history=first.all_messages(), instructions="Be brief.")

        run = read_saved(json.loads(asyncio.run(talk()).all_messages_json()))
    assert [block.kind for block in run.input(run.calls[0])] == [Kind.TEXT, Kind.TEXT, Kind.MEDIA]
    assert [block.error for block in run.blocks if block.kind is Kind.TOOL_RESULT] == [True, True]
    for call, seen in zip(run.calls, server.requests, strict=True):
        sent = [message["content"] for message in seen.body["messages"] if message["role"] == "system"]
        assert " ".join(b.text for b in run.input(call) if b.role is Role.SYSTEM).split() == " ".join(sent).split()
