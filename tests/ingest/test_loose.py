import json

import pytest

from ingest.dialects import loose
from ingest.model import Kind, Role, Usage

ARGUMENTS = {"city": "Oslo"}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": json.dumps(ARGUMENTS)}}
SCHEMA = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
]


def langchain(name, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": kwargs}


SHAPES = {
    "json text": json.dumps(CHAT),
    "python literal": repr(CHAT),
    "genai parts": [
        {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
        {"role": "user", "parts": [{"type": "text", "content": "Weather?"}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": ARGUMENTS}]},
        {"role": "user", "parts": [{"type": "tool_call_response", "id": "c1", "result": "Rain"}]},
    ],
    "langchain": {
        "messages": [
            [
                langchain("SystemMessage", content="Be brief."),
                langchain("HumanMessage", content="Weather?", id="m1"),
                langchain(
                    "AIMessageChunk",
                    content=[{"type": "tool_use", "id": "c1", "name": "weather", "input": ARGUMENTS}],
                    tool_calls=[{"name": "weather", "args": ARGUMENTS, "id": "c1"}],
                ),
                langchain("ToolMessage", content="Rain", tool_call_id="c1", id="m3"),
            ]
        ]
    },
    "langchain dicts": [
        ["system", "Be brief."],
        {"type": "human", "data": {"content": "Weather?"}},
        {"type": "ai", "content": "", "tool_calls": [], "additional_kwargs": {"tool_calls": [CALL]}},
        {"type": "tool", "content": "Rain", "tool_call_id": "c1"},
    ],
    "vercel": [
        CHAT[0],
        {"role": "user", "content": [{"type": "text", "text": "Weather?"}]},
        {
            "role": "assistant",
            "content": [{"type": "tool-call", "toolCallId": "c1", "toolName": "weather", "input": ARGUMENTS}],
        },
        {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "Rain"}}],
        },
    ],
    "responses": {
        "instructions": "Be brief.",
        "input": [
            CHAT[1],
            {"type": "function_call", "id": "fc", "call_id": "c1", "name": "weather", "arguments": '{"city":"Oslo"}'},
            {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
        ],
    },
    "bedrock parts as text": [
        CHAT[0],
        {"role": "user", "content": '[{"text": "Weather?"}]'},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "weather", "input": ARGUMENTS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "Rain"}]}}]},
    ],
    "gemini sdk": {
        "config": {"system_instruction": "Be brief."},
        "contents": [
            {"role": "user", "parts": [{"text": "Weather?", "function_call": None}]},
            {"role": "model", "parts": [{"function_call": {"id": "c1", "name": "weather", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"function_response": {"id": "c1", "name": "weather", "response": "Rain"}}]},
        ],
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_blocks(shape):
    exact = loose.read_input({"model": "gpt-4o", "messages": CHAT})
    assert exact.exact
    assert [block.kind for block in exact.messages] == [Kind.TEXT, Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT]
    assert [block.key for block in loose.read_input(SHAPES[shape]).messages] == [block.key for block in exact.messages]


def test_a_wrappers_arguments_are_not_taken_for_a_request():
    sent = loose.read_input({"model": "gpt-4o", "messages": SHAPES["vercel"]})
    assert not sent.exact
    assert sent.messages[-1].text == "Rain"


def test_a_schema_posing_as_a_message_is_a_tool():
    sent = loose.read_input([CHAT[1], {"role": "tool", "content": SCHEMA}])
    assert [block.name for block in sent.tools] == ["weather"]
    assert len(sent.messages) == 1


@pytest.mark.parametrize("text", ["Hello", '{"order": 7}', "[1, 2]", '[{"role": "user", "content": "cut sh'])
def test_what_is_no_message_stays_as_written(text):
    assert [(b.role, b.text) for b in loose.read_input(text).messages] == [(Role.USER, text)]
    assert [(b.role, b.text) for b in loose.read_output(text).blocks] == [(Role.ASSISTANT, text)]


@pytest.mark.parametrize("nothing", [None, "", [], {}, "{}"])
def test_hidden_content_gives_no_blocks(nothing):
    assert loose.read_input(nothing).messages == loose.read_output(nothing).blocks == ()


LANGCHAIN_USAGE = {"input_tokens": 30, "output_tokens": 2, "input_token_details": {"cache_read": 20}}
REPLIES = [
    {
        "choices": [{"message": {"role": "assistant", "content": "Rain"}}, {"message": {"content": "Sun"}}],
        "usage": {"prompt_tokens": 30, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 20}},
    },
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "Rain"}],
        "usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 2},
    },
    {
        "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Rain"}]}],
        "text": {"format": {"type": "text"}},
        "usage": {"input_tokens": 30, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 20}},
    },
    {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Rain"}]}}],
        "usageMetadata": {"promptTokenCount": 30, "cachedContentTokenCount": 20, "candidatesTokenCount": 2},
    },
    {
        "generations": [
            [{"text": "", "message": langchain("AIMessage", content="Rain", usage_metadata=LANGCHAIN_USAGE)}]
        ]
    },
    {"text": "Rain", "raw": {"usage": {"inputTokens": 10, "cachedInputTokens": 20, "outputTokens": 2}}},
]


@pytest.mark.parametrize("reply", REPLIES)
def test_replies_count_cached_tokens_once(reply):
    read = loose.read_output(json.dumps(reply))
    assert [(block.role, block.text) for block in read.blocks] == [(Role.ASSISTANT, "Rain")]
    assert read.usage == Usage(input=30, cached=20, output=2)


def test_an_image_is_never_text():
    part = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "QUJD" * 100}
    (block,) = loose.read_messages([{"role": "user", "parts": [part]}])
    assert (block.kind, block.text, block.media[0].type) == (Kind.MEDIA, "", "image/png")
