"""A call as the relay saw it, and the line of a request log that it becomes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import msgspec
from yarl import URL

from bloatscope.proxy.bodies import decode_body
from bloatscope.proxy.credentials import has_secret_field, mask_fields, mask_secrets
from bloatscope.proxy.upstream import find_model
from bloatscope.text.wording import shorten
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, as_text, dumps, parse_embedded

_SHORTEST_SECRET = 12
_SHORTEST_SECRET_IN_ERROR = 6
_SHORTEST_SECRET_IN_URL = 16
_LONGEST_ERROR = 2000
_WHOLE_EVENT = re.compile(rb"^data: ?\{.*\}\s*$", re.MULTILINE)
_LAST_EVENT = re.compile(
    rb'^data: ?\[DONE\]|"type": ?"(?:message_stop|response\.(?:completed|incomplete|failed))"|"finishReason": ?"',
    re.MULTILINE,
)


@dataclass
class Capture:
    url: URL
    labels: JsonObject
    secrets: list[str]
    started_at: float
    request: bytes
    request_encoding: str
    status: int = 0
    chunks: list[bytes] = field(default_factory=list)
    response_encoding: str = ""
    seconds: float = 0
    interruption: str | None = None
    """Why the reply was not relayed to its end."""

    def read_response(self) -> bytes:
        return decode_body(b"".join(self.chunks), self.response_encoding)

    def format_record(self) -> bytes:
        """Write the call as one line of a request log. The bodies are copied, not parsed, to spare the relay."""
        request = mask_secrets(decode_body(self.request, self.request_encoding), self.secrets, _SHORTEST_SECRET)
        record = {"timestamp": self.started_at, "seconds": self.seconds, "model": find_model(self.url), **self.labels}
        return msgspec.json.encode(record | {"request": _embed(request)} | self._describe_response()) + b"\n"

    def _describe_response(self) -> JsonObject:
        try:
            body = self.read_response()
        except Refusal as refusal:
            return {"error": f"The reply could not be read: {refusal}."}
        if not 200 <= self.status < 300:
            return {"error": self._describe_failure(body) if self.status else self.interruption}
        body = mask_secrets(body, self.secrets, _SHORTEST_SECRET)
        response = _embed(body)
        if isinstance(response, msgspec.Raw):
            return {"response": response}
        if not _WHOLE_EVENT.search(body):
            return {"error": self.interruption or "The reply is neither JSON nor a stream of events."}
        # An SDK hangs up once it has the last event, which may be before the upstream does.
        is_cut = self.interruption and not _LAST_EVENT.search(body)
        return {"response": response, "error": self.interruption if is_cut else None}

    def _describe_failure(self, body: bytes) -> str:
        """Give the status and the upstream's message, which may quote the key or the URL."""
        message = body.decode(errors="replace")
        match parse_embedded(message):
            case {"error": {"message": found}} | [{"error": {"message": found}}] | {"error": found}:
                message = as_text(found)
        masked = mask_secrets(message.encode(), self.secrets, _SHORTEST_SECRET_IN_ERROR)
        masked = mask_secrets(masked, re.split("[/?&=:]", self.url.raw_path_qs), _SHORTEST_SECRET_IN_URL)
        return shorten(f"HTTP {self.status}: {masked.decode()}".rstrip(": "), _LONGEST_ERROR)


def _embed(body: bytes) -> msgspec.Raw | str:
    """Return JSON as it is, on one line, and anything else as text. Credentials in its fields are masked."""
    if has_secret_field(body):
        body = re.sub(rb"(?m)(?<=^data:).*|(?s:\A\s*\{.*)", _mask_document, body)
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return body.decode(errors="replace")
    return msgspec.Raw(body.replace(b"\n", b" ").replace(b"\r", b" "))


def _mask_document(found: re.Match[bytes]) -> bytes:
    value = has_secret_field(found[0]) and parse_embedded(found[0].decode(errors="replace"))
    return dumps(mask_fields(value)).encode() if value else found[0]
