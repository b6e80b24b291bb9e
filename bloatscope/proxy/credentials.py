"""Keeps the credentials of a call out of its record, in which headers and URLs have no place anyway."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ingest.jsonio import Json, dumps
from ingest.redaction import mask

_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|credential|^sig|^code$", re.IGNORECASE)
_HARMLESS_NAME = re.compile(r"idempotency|cache", re.IGNORECASE)
_SECRET_FIELDS = ("authorization", "authorization_token", "authentication", "api_key", "headers", "extra_headers")
# In these, a field of such a name is what the model reads or writes.
_CONTENT_FIELDS = (
    *("messages", "input", "contents", "content", "content_block", "candidates"),
    *("properties", "parameters", "input_schema", "schema", "$defs"),
)
_SECRET_FIELD = re.compile(f'"(?:{"|".join(_SECRET_FIELDS)})"'.encode())


def list_secrets(named: Iterable[tuple[str, str]]) -> list[str]:
    """List the values of the headers and query parameters that carry credentials, without a scheme such as Bearer."""
    values = (value for name, value in named if _SECRET_NAME.search(name) and not _HARMLESS_NAME.search(name))
    return [word for value in values for word in re.split(r"[\s;,]+", value) if word.lower() not in ("bearer", "basic")]


def mask_secrets(body: bytes, secrets: Iterable[str], shortest: int) -> bytes:
    """Mask each secret wherever a body repeats it. A short one is a stand-in, such as `ollama`, and also a word."""
    for secret in secrets:
        if len(secret) >= shortest:
            body = body.replace(dumps(secret)[1:-1].encode(), mask(secret).encode())
    return body


def has_secret_field(body: bytes) -> bool:
    return _SECRET_FIELD.search(body) is not None


def mask_fields(value: Json, *, is_secret: bool = False) -> Json:
    """Mask the credentials that a body passes on to a third party, such as an MCP server."""
    if isinstance(value, list):
        return [mask_fields(item, is_secret=is_secret) for item in value]
    if isinstance(value, dict):
        return {
            key: item
            if key in _CONTENT_FIELDS and not is_secret
            else mask_fields(item, is_secret=is_secret or key in _SECRET_FIELDS)
            for key, item in value.items()
        }
    return mask(value) if is_secret and isinstance(value, str) else value
