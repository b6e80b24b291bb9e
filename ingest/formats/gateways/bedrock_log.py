"""Amazon Bedrock's model invocation logs, as delivered to S3 or fetched from CloudWatch."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath

from ingest import fields
from ingest.dialects import loose
from ingest.dialects.usage import merge_usage, read_usage
from ingest.exchanges import Exchange, read_exchange
from ingest.files import TraceFile
from ingest.folders import list_delivered_with
from ingest.grouping import Entry, RunGroups
from ingest.jsonio import Json, JsonObject, as_text, digest, loads
from ingest.model import Fidelity, Run, Usage

NAME = "bedrock"
_SCHEMA = "ModelInvocationLog"
_OFFLOADED = (
    "Bedrock stored this large request apart. Copy the `data` folder from S3 to beside the log, and load again."
)
_NO_BODY = "Bedrock logged this call without its body. Turn on text delivery in its model invocation logging settings."
_RUN_KEYS = ("runid", "sessionid", "conversationid", "threadid", "traceid")
_PROMPTS = ("prompt", "inputText", "message")
_COMPLETIONS = ("generation", "completion", "outputText", "text")


def recognises(file: TraceFile) -> bool:
    return any(_is_invocation(loose.unpack(item)) for record in file.sample for item in _unwrap_events(record)[:3])


def _is_invocation(value: Json) -> bool:
    return isinstance(value, dict) and value.get("schemaType") == _SCHEMA


def _unwrap_events(record: JsonObject) -> list[Json]:
    """List the records in a CloudWatch export, which holds each as the text of an event's message."""
    events = record.get("events") or record.get("logEvents")
    events = [event for event in events if isinstance(event, dict)] if isinstance(events, list) else [record]
    return [
        event if _is_invocation(event) else event.get("message") or event.get("@message") or event for event in events
    ]


def read(file: TraceFile) -> Iterator[Run]:
    groups, skipped = RunGroups(NAME), 0
    records = ((part, record) for part in list_delivered_with(file) for record in part.records())
    for part, record in records:
        for item in _unwrap_events(record.value):
            with part.reading(record.line):
                # Bedrock also writes a line of prose when it checks its permissions.
                invocation = loads(item) if isinstance(item, str) and item.startswith("{") else item
                if isinstance(invocation, dict) and _generates_text(invocation):
                    groups.add(_read_entry(file, invocation))
                else:
                    skipped += 1
    if skipped:
        file.notice(f"skipped the records of embeddings, images and checks: {skipped:,}")
    yield from groups.runs()


def _generates_text(invocation: JsonObject) -> bool:
    model, sent = invocation["modelId"], invocation.get("input") or {}
    if "embed" in model or "rerank" in model or invocation.get("operation") == "CountTokens":
        return False
    return bool("inputTokenCount" in sent or invocation.get("errorCode") or "messages" in sent.get("inputBodyJson", {}))


def _read_entry(file: TraceFile, invocation: JsonObject) -> Entry:
    tags = fields.read_tags(invocation.get("requestMetadata"))
    named = {key.lower().replace("_", "").replace("-", ""): value for key, value in tags.items()}
    run_id = next((named[key] for key in _RUN_KEYS if named.get(key)), None)
    exchange = _read_invocation(file, invocation)
    return Entry(exchange, as_text(invocation.get("requestId")) or exchange.call.id, run_id=run_id, tags=tags)


def _read_invocation(file: TraceFile, invocation: JsonObject) -> Exchange:
    sent, answered = invocation.get("input") or {}, invocation.get("output") or {}
    request, response = _read_body(file, sent, "input"), _read_body(file, answered, "output")
    recorded = isinstance(request, dict) and bool(request)
    if not recorded:
        request = {"messages": []}
    elif not request.keys() & {"messages", "input"}:
        request, response = _convert_to_chat(request, response)
    elif str(invocation.get("operation")).startswith("Converse"):
        request = {"modelId": _read_model(invocation)} | request
    exchange = read_exchange(
        request, response, model=_read_model(invocation), started_at=fields.read_timestamp(invocation.get("timestamp"))
    )
    request_id = as_text(invocation.get("requestId"))
    exchange = exchange.changed(
        id=digest(request_id or exchange.call.id)[:16],
        response_id=exchange.call.response_id or request_id or None,
        usage=_read_counts(sent, answered, exchange.call.usage),
        error=as_text(invocation.get("errorCode")) or exchange.call.error,
    )
    if recorded:
        return exchange
    gap = _OFFLOADED if sent.get("inputBodyS3Path") else _NO_BODY
    return exchange.changed(fidelity=Fidelity.USAGE_ONLY, tools_known=False, gap=gap)


def _read_model(invocation: JsonObject) -> str:
    """Read the model or its inference profile, without the account that an ARN names too."""
    model = as_text(invocation["modelId"])
    return model.rpartition("/")[2] if model.startswith("arn:") else model


def _read_body(file: TraceFile, side: JsonObject, which: str) -> Json:
    if (inline := side.get(f"{which}BodyJson")) is not None:
        return loose.unpack(inline)
    if not (location := side.get(f"{which}BodyS3Path")):
        return None
    path = PurePosixPath(location)
    # A request near the turn of the hour has its body in that hour's folder.
    folders = ("data", f"../{path.parent.parent.name}/data", ".")
    names = (f"{folder}/{name}" for folder in folders for name in (path.name, path.name.removesuffix(".gz")))
    if (stored := next(filter(None, map(file.beside, names)), None)) is None:
        return None
    values = [record.value for record in stored.records()]
    return values[0] if len(values) == 1 else values


def _convert_to_chat(request: JsonObject, response: Json) -> tuple[JsonObject, str]:
    """Convert an older model's single prompt, whatever its field is called, to a chat request."""
    prompt = next((request[key] for key in _PROMPTS if key in request), request)
    return {"messages": [{"role": "user", "content": as_text(prompt)}]}, _read_completion(response)


def _read_completion(value: Json) -> str:
    if isinstance(value, list):
        return "".join(map(_read_completion, value))
    if not isinstance(value, dict):
        return as_text(value)
    holders = (*_COMPLETIONS, "results", "outputs", "generations", "choices")
    return _read_completion(next((value[key] for key in holders if key in value), None))


def _read_counts(sent: JsonObject, answered: JsonObject, from_body: Usage) -> Usage:
    """Read the logged counts, whose input leaves out the cache. Older records have that only in the response."""
    if "cacheReadInputTokenCount" not in sent and from_body.input:
        return merge_usage(from_body, Usage(output=fields.count(answered.get("outputTokenCount"))))
    counts = {key: value for key, value in (sent | answered).items() if key.endswith("TokenCount")}
    logged = read_usage(counts, cache_apart=True)
    return merge_usage(logged if logged.input else Usage(output=logged.output), from_body)
