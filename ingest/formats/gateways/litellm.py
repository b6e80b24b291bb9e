"""LiteLLM's standard logging payloads, and the rows of its proxy's spend log."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from pathlib import PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.dialects import loose
from ingest.dialects.loose import read_object
from ingest.dialects.usage import merge_usage, read_usage
from ingest.exchanges import Exchange, read_exchange
from ingest.files import TraceFile
from ingest.folders import list_delivered_with
from ingest.grouping import Entry, RunGroups
from ingest.jsonio import Json, JsonObject, as_text, digest
from ingest.model import Fidelity, Role, Run, Usage

NAME = "litellm"
_MODEL_CALL = re.compile(r"completion|responses|anthropic_messages|generate_content|pass_?through")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_REDACTED = "redacted-by-litellm"
_SHORTENED = ("litellm_truncated", "truncated by litellm")
_NO_CONTENT = (
    "LiteLLM logged this call without its messages. Unset `turn_off_message_logging`, "
    "and for the spend log set `store_prompts_in_spend_logs: true`."
)
_CUT_SHORT = (
    "LiteLLM shortened long texts in this record. Raise MAX_STRING_LENGTH_PROMPT_IN_DB, "
    "or log to a destination that takes whole requests, such as S3."
)
# The proxy adds these to a body, and they can hold key hashes, addresses and headers.
_PROXY_FIELDS = ("metadata", "litellm_metadata", "proxy_server_request", "secret_fields", "user")


def recognises(file: TraceFile) -> bool:
    return any(_is_payload(row) for record in file.sample for row in _list_rows(record)[:1])


def _is_payload(row: Json) -> bool:
    return isinstance(row, dict) and row.keys() >= {"call_type", "startTime"}


def _list_rows(record: JsonObject) -> list[Json]:
    """List a record's rows, which the spend log's API pages under `data`."""
    return record["data"] if isinstance(record.get("data"), list) else [record]


def read(file: TraceFile) -> Iterator[Run]:
    groups = RunGroups(NAME)
    skipped: Counter[str] = Counter()
    pages = ((part, record) for part in list_delivered_with(file) for record in part.records())
    for part, line, payload in ((part, page.line, row) for part, page in pages for row in _list_rows(page.value)):
        with part.reading(line):
            if as_text(payload.get("cache_hit")).lower() == "true":
                skipped["answered from LiteLLM's own cache"] += 1
            elif payload["call_type"] and not _MODEL_CALL.search(payload["call_type"]):
                skipped[f"of the type {payload['call_type']}"] += 1
            else:
                groups.add(_read_entry(payload, f"{PurePath(part.name).name}:{line}"))
    for reason, count in skipped.items():
        file.notice(f"skipped the requests {reason}: {count:,}")
    yield from groups.runs()


def _read_entry(payload: JsonObject, name: str) -> Entry:
    metadata = read_object(payload.get("metadata"))
    tags = {
        "model_group": payload.get("model_group") or None,
        "team": metadata.get("user_api_key_team_alias"),
        "key_alias": metadata.get("user_api_key_alias"),
        "end_user": payload.get("end_user") or None,
    }
    for tag in map(as_text, loose.unpack(payload.get("request_tags")) or ()):
        key, separated, value = tag.partition(":")
        tags[key.strip()] = value.strip() if separated else "true"
    given = as_text(payload.get("session_id") or payload.get("trace_id")) or None
    # Unless the caller sends an id, LiteLLM makes up a UUID for each request.
    chosen = given if given and not _UUID.fullmatch(given) else None
    return Entry(_read_payload(payload), name, run_id=chosen, trace_id=given, tags=fields.read_tags(tags))


def _read_payload(payload: JsonObject) -> Exchange:
    start, end = fields.read_timestamp(payload.get("startTime")), fields.read_timestamp(payload.get("endTime"))
    response = loose.unpack(payload.get("response"))
    exchange = read_exchange(
        _read_request(payload),
        response if isinstance(response, dict) else payload.get("response"),
        model=payload.get("model") or None,
        started_at=start,
        seconds=end - start if start and end and end >= start else None,
    )
    failed = payload.get("status") == "failure"
    metadata = read_object(payload.get("metadata"))
    details = read_object(payload.get("error_information") or metadata.get("error_information"))
    error = as_text(details.get("error_message") or payload.get("error_str")) or "The request failed."
    detailed = read_usage(read_object(metadata.get("usage_object")), cache_apart=False)
    counted = read_usage({key: payload.get(key) or None for key in ("prompt_tokens", "completion_tokens")})
    usage = reduce(merge_usage, (found for found in (counted, exchange.call.usage, detailed) if found.input), Usage())
    call_id = digest(exchange.call.id, as_text(payload.get("litellm_call_id") or payload.get("request_id")))[:16]
    # The spend log names a row after its response.
    response_id = exchange.call.response_id or as_text(payload.get("id") or payload.get("request_id")) or None
    changes = {"id": call_id, "response_id": response_id, "usage": usage, "error": error if failed else None}
    return _drop_placeholders(exchange.changed(**changes))


def _read_request(payload: JsonObject) -> JsonObject:
    if body := read_object(payload.get("proxy_server_request")):
        request = {k: v for k, v in (read_object(body.get("body")) or body).items() if k not in _PROXY_FIELDS}
        if request.keys() & {"messages", "input", "contents"}:
            return request
    settings = {key: value for key, value in read_object(payload.get("model_parameters")).items() if value is not None}
    request = {"model": payload.get("model")} | {k: v for k, v in settings.items() if k not in _PROXY_FIELDS}
    messages = loose.unpack(payload.get("messages")) or []
    if isinstance(messages, dict):
        return request | messages
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if "responses" in payload["call_type"]:
        return request | {"input": messages}
    if "anthropic" in payload["call_type"] and messages and messages[0].get("role") == "system":
        return request | {"system": messages[0]["content"], "messages": messages[1:]}
    return request | {"messages": messages}


def _drop_placeholders(exchange: Exchange) -> Exchange:
    blocks = tuple(block for block in exchange.blocks if block.text != _REDACTED)
    reply = tuple(block for block in exchange.reply if block.text != _REDACTED)
    exchange = replace(exchange, blocks=blocks, reply=reply)
    if all(block.role is Role.SYSTEM for block in blocks):
        fidelity = Fidelity.PARTIAL if blocks else Fidelity.USAGE_ONLY
        return exchange.changed(fidelity=fidelity, tools_known=bool(blocks), gap=_NO_CONTENT)
    if any(mark in block.text for block in blocks for mark in _SHORTENED):
        return exchange.changed(fidelity=Fidelity.PARTIAL, gap=_CUT_SHORT)
    return exchange
