"""Makes one attempt at one request. Whatever goes wrong comes back as an answer with an error."""

from __future__ import annotations

import threading
import time
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from bloatscope.providers.answers import Answer, read_answer
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.wire import find_route
from bloatscope.text.wording import shorten
from ingest import streams
from ingest.dialects import DIALECTS, openai_chat, openai_responses
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, as_text, dumps, loads, parse_embedded
from ingest.model import Usage

if TYPE_CHECKING:
    import httpx2

_STATUS_ADVICE = {
    401: "did not accept the key",
    403: "does not allow this key to use the model",
    404: "does not know this model or address",
    429: "is limiting requests, or the account is out of credit. Wait, then try again",
}
_TIMED_OUT = (408, 504, 524)
_LONGEST_STREAM_SECONDS = 3600


class Attempt(NamedTuple):
    answer: Answer
    usage: Usage | None = None
    """Is None where nothing was billed, and empty where the provider may have billed without saying what."""
    retry_after: float | None = None
    """Holds the least wait in seconds, where another attempt may succeed and this one cost nothing."""


@cache
def open_client() -> httpx2.Client:
    """Open the client that all requests share. It never retries, and follows no redirect, which could take the key."""
    import httpx2

    return httpx2.Client(limits=httpx2.Limits(max_connections=None))


def attempt_request(endpoint: Endpoint, body: JsonObject, cancelled: threading.Event) -> Attempt:
    import httpx2

    dialect = endpoint.choose_dialect(openai_chat.NAME if "messages" in body else openai_responses.NAME)
    route, place = find_route(endpoint, dialect, body), endpoint.place
    headers = route.headers | ({route.key_header: route.key_prefix + endpoint.key} if endpoint.key else {})
    deadline, chunks = time.monotonic() + max(endpoint.timeout, _LONGEST_STREAM_SECONDS), []
    try:
        with open_client().stream(
            "POST", route.url, content=dumps(body).encode(), headers=headers, timeout=endpoint.timeout
        ) as response:
            for chunk in response.iter_bytes():
                chunks.append(chunk)
                if cancelled.is_set() or time.monotonic() > deadline:
                    # Hanging up stops the provider from writing, and billing, the rest.
                    return Attempt(Answer(error=f"{place} did not finish its reply."), Usage())
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL):
        error = f"{place} could not be reached. Is the address right, and the server running?"
        return Attempt(Answer(error=error), retry_after=0)
    except httpx2.TimeoutException:
        return Attempt(Answer(error=f"{place} did not answer within {endpoint.timeout:g} seconds."), Usage())
    except httpx2.HTTPError:
        return Attempt(Answer(error=f"{place} hung up before its reply was whole."), Usage())
    text = b"".join(chunks).decode(errors="replace")
    if response.is_success:
        return _read_reply(endpoint, dialect, text)
    status = response.status_code
    advice = _STATUS_ADVICE.get(status, "failed on its side" if status >= 500 else "refused the request")
    error = f"{place} {advice} (HTTP {status}). {_quote_server(endpoint, text)}".strip()
    answer = Answer(error=error, fatal=status in (401, 403) or "API_KEY_INVALID" in text)
    if status in _TIMED_OUT:
        return Attempt(answer, Usage())
    wait = response.headers.get("retry-after", "")
    retries = status in (409, 429) or status >= 500
    return Attempt(answer, retry_after=(int(wait) if wait.isdecimal() else 0) if retries else None)


def _read_reply(endpoint: Endpoint, dialect: str, text: str) -> Attempt:
    streamed = not text.lstrip().startswith("{")
    try:
        body = streams.fold(streams.parse_events(text)) if streamed else loads(text)
        reply = DIALECTS[dialect].read_response(body)
        reason = "safety" if (body.get("promptFeedback") or {}).get("blockReason") else reply.finish_reason
        understood = bool(reply.blocks or reason) and not body.get("error")
    except (Refusal, ValueError, TypeError, AttributeError, KeyError, RecursionError):
        body, understood = {}, False
    if not understood:
        said = _quote_server(endpoint, dumps(body) if body.get("error") else text)
        return Attempt(Answer(error=f"{endpoint.place} sent something that is not a model's reply. {said}"), Usage())
    if streamed and reason in (None, "in_progress"):
        return Attempt(Answer(error=f"{endpoint.place} hung up before its reply was whole."), Usage())
    return Attempt(read_answer(reply.blocks, reason), reply.usage)


def _quote_server(endpoint: Endpoint, text: str) -> str:
    match parse_embedded(text):
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"detail": str(message)}:
            text = message
    # Some servers quote the key that they refuse.
    text = shorten(text.replace(endpoint.key, "[key]") if endpoint.key else text, 300)
    return f"It said: {as_text(text)}" if text else ""
