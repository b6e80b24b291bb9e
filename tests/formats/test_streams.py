import json

import pytest

from ingest.exchanges import read_exchange
from ingest.model import Usage
from tests.support.runs import user

REQUEST = {"model": "m", "messages": [user("Weather?")]}


def chunk(**delta):
    return {"id": "r1", "choices": [{"index": 0, "delta": delta}], "usage": None}


CALL = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city":"Oslo"}'}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]}
STREAMS = {
    "chat": [
        chunk(role="assistant", content="Look"),
        chunk(content="ing."),
        chunk(tool_calls=[{"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"city"'}}]),
        chunk(tool_calls=[{"index": 0, "function": {"arguments": ':"Oslo"}'}}]),
        {"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 7}},
    ],
    "responses": [
        {"type": "response.created", "response": {"id": "r1", "output": []}},
        *({"type": "response.output_item.done", "item": item} for item in (SAID, CALL)),
        {"type": "response.completed", "response": {"output": [], "usage": {"input_tokens": 30, "output_tokens": 7}}},
    ],
    "messages": [
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 30, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"text": text}} for text in ("Look", "ing.")),
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": "weather"}},
        *({"type": "content_block_delta", "index": 1, "delta": {"partial_json": p}} for p in ('{"city"', ':"Oslo"}')),
        {"type": "message_delta", "delta": {}, "usage": {"input_tokens": None, "output_tokens": 7}},
    ],
    "gemini": [
        *({"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in ("Look", "ing.")),
        {
            "candidates": [{"content": {"parts": [{"functionCall": {"name": "weather", "args": {"city": "Oslo"}}}]}}],
            "usageMetadata": {"promptTokenCount": 30, "candidatesTokenCount": 7},
        },
    ],
    "converse": [
        *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}} for text in ("Look", "ing.")),
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c1", "name": "weather"}}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"city":"Oslo"}'}}}},
        {"metadata": {"usage": {"inputTokens": 30, "outputTokens": 7}}},
    ],
}


def server_sent(events):
    return "".join(f"event: x\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events) + "data: [DONE]\r\n"


@pytest.mark.parametrize("form", [list, server_sent])
@pytest.mark.parametrize("provider", STREAMS)
def test_a_stream_gives_the_whole_reply_and_its_usage(provider, form):
    exchange = read_exchange(REQUEST, form(STREAMS[provider]))
    assert [(block.name, block.text) for block in exchange.reply] == [
        (None, "Looking."),
        ("weather", CALL["arguments"]),
    ]
    assert exchange.call.usage == Usage(input=30, output=7)


def test_a_stream_that_breaks_off_keeps_what_came_and_the_error():
    exchange = read_exchange(REQUEST, [*STREAMS["messages"][:6], {"type": "error", "error": {"message": "Overloaded"}}])
    assert [block.text for block in exchange.reply] == ["Looking.", '{"city"']
    assert exchange.call.error == "Overloaded"


def test_parallel_calls_that_share_an_index_are_told_apart_by_id():
    pieces = [{"index": 0, "id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    exchange = read_exchange(REQUEST, [chunk(tool_calls=[piece]) for piece in pieces])
    assert [(block.call_id, block.text) for block in exchange.reply] == [("a", "{}"), ("b", "{}")]
