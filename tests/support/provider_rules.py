"""What each provider demands of a request, checked without the product's own dialects."""

import json
import re
from collections import Counter
from itertools import pairwise


def check_request(dialect, body):
    assert body.get("stream") or "stream_options" not in body
    checks = {
        "openai-chat": _chat,
        "openai-responses": _responses,
        "anthropic-messages": _anthropic,
        "gemini": _gemini,
        "bedrock-converse": _bedrock,
    }
    checks[dialect](body)


def _choice_is_offered(choice, offered):
    assert offered or choice is None
    assert set(re.findall(r'"(?:name": |allowedFunctionNames": \[)"(\w+)', json.dumps(choice))) <= set(offered)


def _answered_at_once(turns):
    """A turn is (role, call ids, result ids)."""
    assert turns[0][0] == "user" and not turns[0][2]
    assert turns[-1][0] == "user"
    for (_, calls, _), (_, _, results) in pairwise(turns):
        assert Counter(calls) == Counter(results)


def _chat(body):
    assert body.get("tools") != []
    _choice_is_offered(body.get("tool_choice"), [tool["function"]["name"] for tool in body.get("tools", ())])
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            assert isinstance(message["content"], str | list)
            continue
        assert not waiting
        assert message.get("content") or message.get("tool_calls")
        waiting = [call["id"] for call in message.get("tool_calls") or ()]
        assert all(waiting)
        for call in message.get("tool_calls") or ():
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
    assert not waiting
    assert body["messages"][-1]["role"] in ("user", "tool")


def _responses(body):
    _choice_is_offered(body.get("tool_choice"), [tool.get("name") for tool in body.get("tools", ())])
    items, waiting, reasoned = body["input"], [], False
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            assert following.get("id"), "reasoning needs the item that followed it"
        elif item.get("id"):
            assert reasoned, "an item with an id needs its reasoning"
        reasoned = kind == "reasoning" or (reasoned and "id" in item)
        if kind == "function_call":
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            waiting.remove(item["call_id"])
    assert items and not waiting


def _anthropic(body):
    _choice_is_offered(body.get("tool_choice"), [tool["name"] for tool in body.get("tools", ())])
    assert body["max_tokens"] and body["model"]
    turns, ids = [], []
    for message in body["messages"]:
        content = message["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        kinds = [part["type"] for part in parts]
        assert parts and kinds[-1] != "thinking"
        assert all(part["text"].strip() for part in parts if part["type"] == "text")
        assert kinds == sorted(kinds, key=lambda kind: kind != "tool_result"), "results come first"
        calls = [part["id"] for part in parts if part["type"] == "tool_use"]
        turns.append((message["role"], calls, [part["tool_use_id"] for part in parts if "tool_use_id" in part]))
        ids += calls
    assert len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]+", name) for name in ids)
    _answered_at_once(turns)


def _gemini(body):
    offered = [function["name"] for group in body.get("tools", ()) for function in group["functionDeclarations"]]
    _choice_is_offered(body.get("toolConfig"), offered)
    turns = []
    for content in body["contents"]:
        calls = [part for part in content["parts"] if "functionCall" in part]
        results = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
        assert content["parts"] and all(isinstance(result["response"], dict) for result in results)
        assert not calls or calls[0].get("thoughtSignature") in ("signed", "skip_thought_signature_validator")
        assert not calls or turns[-1][0] == "user"
        turns.append((content["role"], [c["functionCall"]["name"] for c in calls], [r["name"] for r in results]))
    _answered_at_once(turns)


def _bedrock(body):
    config = body.get("toolConfig", {})
    offered = [tool["toolSpec"]["name"] for tool in config.get("tools", ())]
    _choice_is_offered(config.get("toolChoice"), offered)
    assert "system" not in body or "text" in body["system"][0]
    turns = []
    for message in body["messages"]:
        parts = message["content"]
        assert "cachePoint" not in parts[0]
        calls = [part["toolUse"]["toolUseId"] for part in parts if "toolUse" in part]
        assert offered or not calls
        turns.append((message["role"], calls, [p["toolResult"]["toolUseId"] for p in parts if "toolResult" in p]))
    assert all(first[0] != second[0] for first, second in pairwise(turns))
    _answered_at_once(turns)
