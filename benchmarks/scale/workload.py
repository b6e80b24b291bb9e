"""Logs of any size, made by repeating source runs.

Each repeat has its digits permuted and a reference added to each spoken message, so that only policies and tool
schemas recur between runs, as in production. The output depends on the sources and the size alone.
"""

from __future__ import annotations

import json
import random
from collections.abc import Iterable, Iterator
from itertools import accumulate, cycle, islice, pairwise
from pathlib import Path

from benchmarks.scale.sources import SourceRun
from ingest.compression import zstd
from ingest.jsonio import JsonObject, dump_bytes

END_MARK = "END-OF-THE-INPUT"
_START = 1_780_000_000


def write(path: Path, records: Iterable[JsonObject]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def write_packed(path: Path, sources: list[SourceRun], numbers: range) -> None:
    """Streams the request logs of these runs into a Zstandard file."""
    with zstd.open(path, "wb") as file:
        for calls in request_logs(sources, numbers):
            file.write(b"".join(dump_bytes(call) + b"\n" for call in calls))


def request_logs(sources: list[SourceRun], numbers: range) -> Iterator[list[JsonObject]]:
    """For each run, one request and response a call, with the history sent again in full."""
    for number in numbers:
        run = sources[number % len(sources)]
        yield list(_calls(run, number, _messages(run, number)))


def otlp_batches(sources: list[SourceRun], runs: int) -> Iterator[JsonObject]:
    """The same calls as OpenInference spans, a run a batch."""
    for number, calls in enumerate(request_logs(sources, range(runs))):
        yield wrap_spans([make_span(call, number, index) for index, call in enumerate(calls)])


def wrap_spans(spans: list[JsonObject]) -> JsonObject:
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": spans}]}]}


def long_run(sources: list[SourceRun], calls: int) -> JsonObject:
    """One transcript: source runs of one domain, joined until it has this many calls."""
    first = sources[0]
    others = ((number, run) for number, run in enumerate(cycle(sources)) if number and run.domain == first.domain)
    joined = (message for number, run in others for message, _ in islice(_messages(run, number), 2, None))
    messages = [{"role": "system", "content": first.policy}]
    while calls:
        messages.append(next(joined))
        calls -= messages[-1]["role"] == "assistant"
    return {"id": "long", "model": first.model, "messages": messages, "tools": first.tools}


def long_log(sources: list[SourceRun], calls: int) -> Iterator[JsonObject]:
    """The long run as a request log. Its usage is four characters a token."""
    messages = long_run(sources, calls)["messages"]
    sizes = accumulate((len(json.dumps(message)) // 4 for message in messages), initial=len(str(sources[0].tools)) // 4)
    usages = ({"prompt_tokens": sent, "completion_tokens": end - sent} for sent, end in pairwise(sizes))
    steps = ((m, usage if m["role"] == "assistant" else None) for m, usage in zip(messages, usages, strict=True))
    return _calls(sources[0], 0, steps)


def run_to_browse(sources: list[SourceRun], name: str, calls: int, characters: int = 0) -> JsonObject:
    """Its tool results are padded with others to about `characters` in all, and its last input ends in a mark."""
    run = long_run(sources, calls)
    results = [message for message in run["messages"] if message["role"] == "tool"]
    more = (m for n, source in enumerate(cycle(sources)) for m, _ in _messages(source, n) if m["role"] == "tool")
    for result in results:
        while len(result["content"]) < characters / len(results):
            result["content"] += "\n" + next(more)["content"]
    run["messages"][-2]["content"] += f" {END_MARK}"
    return run | {"id": name}


def _messages(run: SourceRun, number: int) -> Iterator[tuple[JsonObject, JsonObject | None]]:
    """In OpenAI's chat shape, each with the usage of the call that gave it, if one did."""
    digits = str.maketrans("123456789", "".join(random.Random(number).sample("123456789", 9)))
    yield {"role": "system", "content": run.policy}, None
    for entry in run.log:
        text = (entry.get("content") or "").translate(digits)
        if entry["role"] == "tool":
            yield {"role": "tool", "tool_call_id": f"{entry['id']}_{number}", "content": text}, None
            continue
        message: JsonObject = {"role": entry["role"], "content": f"{text} [ref {number}]" if text else None}
        for call in entry.get("tool_calls") or ():
            function = {"name": call["name"], "arguments": json.dumps(call["arguments"]).translate(digits)}
            made = {"id": f"{call['id']}_{number}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(made)
        yield message, entry.get("usage") if entry["role"] == "assistant" else None


def _calls(run: SourceRun, number: int, steps: Iterable[tuple[JsonObject, JsonObject | None]]) -> Iterator[JsonObject]:
    history: list[JsonObject] = []
    for message, usage in steps:
        if usage:
            finish = "tool_calls" if "tool_calls" in message else "stop"
            choice = {"index": 0, "message": message, "finish_reason": finish}
            yield {
                "run_id": f"run-{number}",
                "timestamp": _START + number * 600 + len(history),
                "reward": run.reward,
                "metadata": {"domain": run.domain},
                "request": {"model": run.model, "messages": list(history), "tools": run.tools},
                "response": {"object": "chat.completion", "model": run.model, "choices": [choice], "usage": usage},
            }
        history.append(message)


def _attributes(prefix: str, message: JsonObject) -> Iterator[tuple[str, str]]:
    for key in ("role", "content", "tool_call_id"):
        if message.get(key):
            yield f"{prefix}.message.{key}", message[key]
    for index, call in enumerate(message.get("tool_calls", ())):
        at = f"{prefix}.message.tool_calls.{index}.tool_call"
        yield f"{at}.id", call["id"]
        yield f"{at}.function.name", call["function"]["name"]
        yield f"{at}.function.arguments", call["function"]["arguments"]


def make_span(call: JsonObject, number: int, index: int) -> JsonObject:
    request, response = call["request"], call["response"]
    texts = [("openinference.span.kind", "LLM"), ("llm.model_name", request["model"])]
    for at, message in enumerate(request["messages"]):
        texts += _attributes(f"llm.input_messages.{at}", message)
    texts += _attributes("llm.output_messages.0", response["choices"][0]["message"])
    texts += [(f"llm.tools.{at}.tool.json_schema", json.dumps(tool)) for at, tool in enumerate(request["tools"])]
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in texts]
    for part in ("prompt", "completion"):
        count = str(response["usage"][f"{part}_tokens"])
        attributes.append({"key": f"llm.token_count.{part}", "value": {"intValue": count}})
    start = call["timestamp"] * 10**9
    return {
        "traceId": f"{number + 1:032x}",
        "spanId": f"{number + 1:010x}{index + 1:06x}",
        "name": "ChatCompletion",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 900_000_000),
        "attributes": attributes,
    }
