"""An OpenAI chat request log, as another provider's SDK would have logged the same exchanges."""

import json
from itertools import groupby


def translated(records, dialect):
    calls = [call for line in records for call in _reply(line).get("tool_calls", ())]
    names = {call["id"]: call["function"]["name"] for call in calls}
    return [line | DIALECTS[dialect](line["request"], _reply(line), names) for line in records]


def _reply(line):
    return line["response"]["choices"][0]["message"]


def _parts(message, text, call, result):
    if message["role"] == "tool":
        return [result(message["tool_call_id"], message["content"])]
    calls = [(made["id"], *map(made["function"].get, ("name", "arguments"))) for made in message.get("tool_calls", ())]
    return [text(message["content"])] * bool(message["content"]) + [call(*made) for made in calls]


def _turns(request, *writers):
    """Each side's neighbouring messages as one, with results on the user's side."""
    spoken = (message for message in request["messages"] if message["role"] != "system")
    for own, messages in groupby(spoken, lambda message: message["role"] == "assistant"):
        yield own, [part for message in messages for part in _parts(message, *writers)]


def _system(request):
    return "\n".join(message["content"] for message in request["messages"] if message["role"] == "system")


def _functions(request):
    return [tool["function"] for tool in request.get("tools", ())]


def _line(request, response, **body):
    return {"model": request["model"], "request": {k: v for k, v in body.items() if v}, "response": response}


def _anthropic(request, reply, _):
    writers = (
        lambda text: {"type": "text", "text": text},
        lambda at, name, arguments: {"type": "tool_use", "id": at, "name": name, "input": json.loads(arguments)},
        lambda at, text: {"type": "tool_result", "tool_use_id": at, "content": text},
    )
    return _line(
        request,
        {"type": "message", "role": "assistant", "content": _parts(reply, *writers)},
        max_tokens=1000,
        system=_system(request),
        tools=[{"name": f["name"], "input_schema": f["parameters"]} for f in _functions(request)],
        messages=[{"role": ("user", "assistant")[own], "content": parts} for own, parts in _turns(request, *writers)],
    )


def _bedrock(request, reply, _):
    writers = (
        lambda text: {"text": text},
        lambda at, name, arguments: {"toolUse": {"toolUseId": at, "name": name, "input": json.loads(arguments)}},
        lambda at, text: {"toolResult": {"toolUseId": at, "content": [{"text": text}]}},
    )
    tools = [{"toolSpec": {"name": f["name"], "inputSchema": {"json": f["parameters"]}}} for f in _functions(request)]
    return _line(
        request,
        {"output": {"message": {"role": "assistant", "content": _parts(reply, *writers)}}, "stopReason": "end_turn"},
        modelId=request["model"],
        system=_system(request) and [{"text": _system(request)}],
        toolConfig=tools and {"tools": tools, "toolChoice": {"auto": {}}},
        messages=[{"role": ("user", "assistant")[own], "content": parts} for own, parts in _turns(request, *writers)],
    )


def _gemini(request, reply, names):
    """Without call ids, and with every result in an object."""

    def response(text):
        return json.loads(text) if text.startswith("{") else {"result": text}

    writers = (
        lambda text: {"text": text},
        lambda _, name, arguments: {"functionCall": {"name": name, "args": json.loads(arguments)}},
        lambda at, text: {"functionResponse": {"name": names[at], "response": response(text)}},
    )
    return _line(
        request,
        {"candidates": [{"content": {"role": "model", "parts": _parts(reply, *writers)}}]},
        systemInstruction=_system(request) and {"parts": [{"text": _system(request)}]},
        tools=_functions(request) and [{"functionDeclarations": _functions(request)}],
        contents=[{"role": ("user", "model")[own], "parts": parts} for own, parts in _turns(request, *writers)],
    )


def _responses(request, reply, _):
    def items(message):
        role = message["role"]
        kind = "output_text" if role == "assistant" else "input_text"
        return _parts(
            message,
            lambda text: {"type": "message", "role": role, "content": [{"type": kind, "text": text}]},
            lambda at, name, arguments: {"type": "function_call", "call_id": at, "name": name, "arguments": arguments},
            lambda at, text: {"type": "function_call_output", "call_id": at, "output": text},
        )

    return _line(
        request,
        {"object": "response", "output": items(reply)},
        instructions=_system(request),
        tools=[{"type": "function", **function} for function in _functions(request)],
        input=[item for message in request["messages"] if message["role"] != "system" for item in items(message)],
    )


DIALECTS = {
    "openai-chat": lambda *_: {},
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
}
