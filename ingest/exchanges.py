"""Reads a provider's request and response as one call."""

from __future__ import annotations

import re

from msgspec import Struct
from msgspec.structs import replace

from ingest import dialects, streams
from ingest.dialects.base import Blocks, Reply
from ingest.errors import Refusal
from ingest.jsonio import Json, JsonObject, as_text, digest, parse_embedded
from ingest.model import Call, Fidelity

# A log of an SDK's arguments can hold these beside the body. They were never part of it.
_TRANSPORT = frozenset(
    (
        *("api_key", "authorization", "headers", "extra_headers", "default_headers", "extra_query"),
        *("aws_access_key_id", "aws_secret_access_key", "aws_session_token", "azure_ad_token", "vertex_credentials"),
    )
)
_SERVER_LOGIN = ("headers", "authorization", "authorization_token")
_URL_LOGIN = re.compile(r"(?<=://)[^/@]*@|[?#].*")


class Exchange(Struct, frozen=True):
    call: Call
    blocks: Blocks
    reply: Blocks

    def changed(self, **changes: object) -> Exchange:
        """Copy the exchange with these fields of its call replaced."""
        return replace(self, call=replace(self.call, **changes))


def read_exchange(
    request: Json,
    response: Json = None,
    *,
    model: str | None = None,
    started_at: float | None = None,
    seconds: float | None = None,
) -> Exchange:
    """Read a request and its response, which may also be a stream, a bare message or the reply's text."""
    if isinstance(request, str):
        request = parse_embedded(request)
    if isinstance(request, dict):
        request = _drop_server_logins({key: value for key, value in request.items() if key not in _TRANSPORT})
    body = _read_body(response)
    dialect = dialects.detect_request(request, body, model)
    sent = dialect.read_request(request)
    reply = (dialects.detect_response(body) or dialect).read_response(body) if body else Reply()
    hashes = "".join([block.hash for block in (*sent.blocks, *reply.blocks)])
    call = Call(
        id=digest(str(started_at), str(reply.id), hashes)[:16],
        response_id=as_text(reply.id) or None,
        model=model or reply.model or request.get("model") or request.get("modelId"),
        dialect=dialect.NAME,
        params=sent.params,
        usage=reply.usage,
        started_at=started_at,
        seconds=seconds,
        error=read_error(body.get("error") or body.get("Error")),
        finish_reason=as_text(reply.finish_reason) or None,
        fidelity=Fidelity.PARTIAL if sent.gap else Fidelity.EXACT,
        gap=sent.gap,
        continues=sent.continues,
        edits=reply.edits,
    )
    return Exchange(call, sent.blocks, reply.blocks)


def _drop_server_logins(holder: JsonObject) -> JsonObject:
    """Drop what a request tells the provider to send to MCP servers, since it holds their keys."""
    changes = {}
    for key, clean in (("tools", _drop_login), ("mcp_servers", _drop_login), ("input", _drop_server_logins)):
        if isinstance(items := holder.get(key), list):
            changes[key] = [clean(item) if isinstance(item, dict) else item for item in items]
    return holder | changes if changes else holder


def _drop_login(server: JsonObject) -> JsonObject:
    if server.get("type") not in ("mcp", "url"):
        return server
    addresses = {key: _URL_LOGIN.sub("", as_text(server[key])) for key in server.keys() & {"url", "server_url"}}
    return {key: value for key, value in (server | addresses).items() if key not in _SERVER_LOGIN}


def read_error(error: Json) -> str | None:
    if isinstance(error, dict):
        error = error.get("message") or error.get("Message") or error
    return as_text(error) if error else None


def _read_body(response: Json) -> JsonObject:
    if isinstance(response, str):
        response = streams.parse_events(response) or _read_text(response)
    if isinstance(response, list):
        return streams.fold(response)
    if response is not None and not isinstance(response, dict):
        raise Refusal("the response must be an object, a list of stream events or text")
    body: JsonObject = response or {}
    if dialects.detect_response(body) is None and (isinstance(body.get("content"), str) or body.get("tool_calls")):
        return {"choices": [{"message": body}]}
    return body


def _read_text(text: str) -> JsonObject | None:
    """Read a response that was logged as text. Unless it is a provider's body, it is the reply itself."""
    found = parse_embedded(text)
    if isinstance(found, dict) and (dialects.detect_response(found) or isinstance(found.get("error"), dict)):
        return found
    return {"content": text} if text else None
