"""Writes one conversation in each provider's JSON, without the product's own dialects."""

import json

MODELS = {
    "openai-chat": "gpt-4.1",
    "openai-responses": "gpt-5",
    "anthropic-messages": "claude-sonnet-4-5",
    "gemini": "gemini-3-pro-preview",
    "bedrock-converse": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}
PARAMETERS = {"type": "object", "properties": {"id": {"type": "string"}}}


def request_in(dialect, system, tools, turns, forced=None):
    """A turn is ("user", text), ("assistant", text) or ("tools", text, [(name, arguments, result), ...])."""
    numbered = [
        (kind, text, [(f"c{at}_{n}", *call) for n, call in enumerate(rest[0] if rest else ())])
        for at, (kind, text, *rest) in enumerate(turns)
    ]
    write = dict(zip(MODELS, (_chat, _responses, _anthropic, _gemini, _bedrock), strict=True))[dialect]
    return write(system, tools, numbered, forced)


def _chat(system, tools, turns, forced):
    messages = [{"role": "system", "content": system}]
    for kind, text, calls in turns:
        made = [
            {"id": c[0], "type": "function", "function": {"name": c[1], "arguments": json.dumps(c[2])}} for c in calls
        ]
        messages.append(
            {"role": "assistant", "content": text or None, "tool_calls": made}
            if calls
            else {"role": kind, "content": text}
        )
        messages += [{"role": "tool", "tool_call_id": call[0], "content": json.dumps(call[3])} for call in calls]
    schemas = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in tools]
    choice = {"type": "function", "function": {"name": forced}} if forced else "auto"
    return {"model": "gpt-4.1", "messages": messages, "tools": schemas, "tool_choice": choice, "stream": True}


def _responses(system, tools, turns, forced):
    items = []
    for at, (kind, text, calls) in enumerate(turns):
        if kind == "user":
            items.append({"role": "user", "content": text})
            continue
        items.append({"type": "reasoning", "id": f"rs_{at}", "summary": [], "encrypted_content": "opaque"})
        said = [{"type": "output_text", "text": text}]
        items += [{"type": "message", "id": f"msg_{at}", "role": "assistant", "content": said}] if text else []
        items += [
            {"type": "function_call", "id": f"fc_{c[0]}", "call_id": c[0], "name": c[1], "arguments": json.dumps(c[2])}
            for c in calls
        ]
        items += [{"type": "function_call_output", "call_id": c[0], "output": json.dumps(c[3])} for c in calls]
    schemas = [{"type": "function", "name": name, "parameters": PARAMETERS} for name in tools]
    choice = {"type": "function", "name": forced} if forced else "auto"
    return {"model": "gpt-5", "instructions": system, "input": items, "tools": schemas, "tool_choice": choice}


def _anthropic(system, tools, turns, forced):
    messages = []
    for kind, text, calls in turns:
        if not calls:
            messages.append({"role": kind, "content": text})
            continue
        parts = [{"type": "thinking", "thinking": "Let me look.", "signature": "signed"}]
        parts += [{"type": "text", "text": text}] if text else []
        parts += [{"type": "tool_use", "id": c[0], "name": c[1], "input": c[2]} for c in calls]
        results = [{"type": "tool_result", "tool_use_id": c[0], "content": json.dumps(c[3])} for c in calls]
        messages += [{"role": "assistant", "content": parts}, {"role": "user", "content": results}]
    return {
        "model": "claude-sonnet-4-5",
        "max_tokens": 2048,
        "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
        "messages": messages,
        "tools": [{"name": name, "input_schema": PARAMETERS} for name in tools],
        "tool_choice": {"type": "tool", "name": forced} if forced else {"type": "auto"},
    }


def _gemini(system, tools, turns, forced):
    contents = []
    for kind, text, calls in turns:
        made = [{"functionCall": {"name": call[1], "args": call[2]}} for call in calls]
        made[:1] = [part | {"thoughtSignature": "signed"} for part in made[:1]]
        parts = [{"text": text}] * bool(text) + made
        contents.append({"role": "user" if kind == "user" else "model", "parts": parts})
        results = [{"functionResponse": {"name": call[1], "response": call[3]}} for call in calls]
        contents += [{"role": "user", "parts": results}] if calls else []
    config = {"mode": "ANY", "allowedFunctionNames": [forced]} if forced else {"mode": "AUTO"}
    return {
        "systemInstruction": {"parts": [{"text": system}]},
        "contents": contents,
        "tools": [{"functionDeclarations": [{"name": name, "parameters": {"type": "OBJECT"}} for name in tools]}],
        "toolConfig": {"functionCallingConfig": config},
    }


def _bedrock(system, tools, turns, forced):
    messages = []
    for kind, text, calls in turns:
        made = [{"toolUse": {"toolUseId": c[0], "name": c[1], "input": c[2]}} for c in calls]
        parts = [{"text": text}] * bool(text) + made
        messages.append({"role": "user" if kind == "user" else "assistant", "content": parts})
        results = [{"toolResult": {"toolUseId": c[0], "content": [{"json": c[3]}]}} for c in calls]
        messages += [{"role": "user", "content": results}] if calls else []
    messages[-1]["content"].append({"cachePoint": {"type": "default"}})
    specs = [{"toolSpec": {"name": name, "inputSchema": {"json": PARAMETERS}}} for name in tools]
    config = {"tools": specs, "toolChoice": {"tool": {"name": forced}} if forced else {"auto": {}}}
    return {
        "system": [{"text": system}, {"cachePoint": {"type": "default"}}],
        "messages": messages,
        "toolConfig": config,
    }
