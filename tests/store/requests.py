"""Hypothesis strategies for request bodies in each provider's shape."""

import json

from hypothesis import strategies as st

_PASSAGE = "Read this. <document>The warehouse in Leeds closes at six on Fridays.</document>\nThen answer."
text = st.one_of(
    st.sampled_from(["Yes", "", " ", _PASSAGE, "cut \ud83d", "nul \0 \r\n", "<|endoftext|>", '{"a": NaN}', "'; --"]),
    st.text(max_size=12),
)
name = st.sampled_from(["get_order", "search_docs", "ünï"])
call_id = st.sampled_from(["c1", "c2"])
_scalars = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | text
value = st.recursive(
    _scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2), max_leaves=4
)
mapping = st.dictionaries(text, value, max_size=2)
cache = {"cache_control": st.just({"type": "ephemeral"})}


def shape(optional=None, **fields):
    given = {key: field if isinstance(field, st.SearchStrategy) else st.just(field) for key, field in fields.items()}
    return st.fixed_dictionaries(given, optional=optional or {})


def some(*choices, least=1):
    return st.lists(st.one_of(*choices), min_size=least, max_size=3)


def _bodies(key, message, tools, **settings):
    """A conversation's requests: each takes any stretch of its messages, and has its own tools and settings."""

    @st.composite
    def requests(draw):
        messages = draw(st.lists(message, min_size=1, max_size=6))
        bodies = []
        for _ in range(draw(st.integers(1, 3))):
            start = draw(st.integers(0, len(messages) - 1))
            body = draw(shape({**tools, "vendor_field": value}, **settings))
            bodies.append(body | {key: messages[start : draw(st.integers(start + 1, len(messages)))]})
        return bodies

    return requests()


_chat_parts = some(
    shape(cache, type="text", text=text), shape(type="image_url", image_url=shape(url="data:image/png;base64,AAAA"))
)
_chat_calls = some(shape(id=call_id, type="function", function=shape(name=name, arguments=mapping.map(json.dumps))))
CHAT = _bodies(
    "messages",
    st.one_of(
        shape({"name": name}, role=st.sampled_from(["system", "developer", "user"]), content=text | _chat_parts),
        shape({"tool_calls": _chat_calls, "reasoning_content": text}, role="assistant", content=st.none() | text),
        shape(role="tool", tool_call_id=call_id, content=text | _chat_parts),
    ),
    {
        "tools": some(
            shape(type="function", function=shape({"strict": st.booleans()}, name=name, parameters=mapping)), least=0
        ),
        "response_format": shape(type="json_schema", json_schema=shape(name=name, schema=mapping)),
    },
    model="gpt-4.1",
    max_completion_tokens=50,
)
RESPONSES = _bodies(
    "input",
    st.one_of(
        shape(role=st.sampled_from(["developer", "user"]), content=text | some(shape(type="input_text", text=text))),
        shape({"id": call_id}, type="message", role="assistant", content=some(shape(type="output_text", text=text))),
        shape(type="reasoning", encrypted_content=text, summary=some(shape(type="summary_text", text=text), least=0)),
        shape(type="function_call", call_id=call_id, name=name, arguments=mapping.map(json.dumps)),
        shape(type="function_call_output", call_id=call_id, output=text),
    ),
    {
        "instructions": text,
        "tools": some(shape(type="function", name=name, parameters=mapping), shape(type="web_search"), least=0),
        "text": shape({"verbosity": st.just("low")}, format=shape(type="json_schema", name=name, schema=mapping)),
    },
    model="gpt-5",
)
_said = shape(cache, type="text", text=text)
_result = shape(
    {"is_error": st.booleans(), **cache}, type="tool_result", tool_use_id=call_id, content=text | some(_said)
)
_thought = shape(type="thinking", thinking=text, signature=text)
ANTHROPIC = _bodies(
    "messages",
    st.one_of(
        shape(role="user", content=text | some(_said, _result)),
        shape(
            role="assistant",
            content=text | some(_said, _thought, shape(type="tool_use", id=call_id, name=name, input=mapping)),
        ),
    ),
    {"tools": some(shape(cache, name=name, input_schema=mapping), least=0)},
    model="claude-sonnet-4-5",
    max_tokens=50,
    system=text | some(_said),
)
_signed = {"thoughtSignature": text}
_declarations = shape(functionDeclarations=some(shape(name=name, parameters=mapping)))
GEMINI = _bodies(
    "contents",
    st.one_of(
        shape(role="user", parts=some(shape(text=text), shape(functionResponse=shape(name=name, response=mapping)))),
        shape(
            role="model",
            parts=some(shape(_signed, text=text), shape(_signed, functionCall=shape(name=name, args=mapping))),
        ),
    ),
    {
        "systemInstruction": shape(parts=some(shape(text=text))),
        "tools": some(_declarations, shape(googleSearch={}), least=0),
        "generationConfig": shape({"responseSchema": mapping}, temperature=0.5),
    },
)
_point = shape(cachePoint={"type": "default"})
_returned = shape(toolResult=shape(toolUseId=call_id, content=some(shape(text=text), shape(json=mapping))))
BEDROCK = _bodies(
    "messages",
    st.one_of(
        shape(role="user", content=some(shape(text=text), _returned, _point)),
        shape(
            role="assistant",
            content=some(shape(text=text), shape(toolUse=shape(toolUseId=call_id, name=name, input=mapping))),
        ),
    ),
    {
        "system": some(shape(text=text), _point),
        "toolConfig": shape(
            {"toolChoice": st.just({"auto": {}})},
            tools=some(shape(toolSpec=shape(name=name, inputSchema=shape(json=mapping))), _point),
        ),
    },
    modelId="us.amazon.nova-pro-v1:0",
)
SHAPES = {"chat": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC, "gemini": GEMINI, "bedrock": BEDROCK}
