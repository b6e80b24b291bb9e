"""Sends one request through its provider's SDK. Whatever goes wrong comes back as an answer with an error."""

from __future__ import annotations

import threading
import time
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from bloatscope.providers.answers import Answer, read_answer
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.text.wording import shortened
from bloatscope.tokens.prices import Prices
from bloatscope.trims.parameters import set_model
from ingest.dialects import DIALECTS, anthropic, openai_chat, openai_responses
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, as_text, dumps, embedded, loads

ROUTES = {openai_chat.NAME: "/chat/completions", openai_responses.NAME: "/responses", anthropic.NAME: "/v1/messages"}
_CONNECTING = threading.Lock()
_CUT_SHORT = {"length", "max_tokens", "max_output_tokens"}
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_STATUS_ADVICE = {
    401: "did not accept the key",
    403: "does not allow this key to use the model",
    404: "does not know this model or address",
    429: "is limiting requests, or the account is out of credit. Wait, then try again",
}


def prompt_request(endpoint: Endpoint, prompt: str, max_tokens: int = 1024) -> JsonObject:
    """A request of one user message, for `send`."""
    dialect = endpoint.dialect_for(openai_chat.NAME)
    body = set_model({}, dialect, endpoint.model, endpoint.max_tokens or max_tokens)
    return for_provider(endpoint, body | {"messages": [{"role": "user", "content": prompt}]})


def for_provider(endpoint: Endpoint, body: JsonObject) -> JsonObject:
    """OpenAI's reasoning models refuse `max_tokens`, and most other servers know nothing else."""
    if endpoint.provider is not Provider.OPENAI:
        return body
    return {"max_completion_tokens" if key == "max_tokens" else key: value for key, value in body.items()}


def send(endpoint: Endpoint, request: JsonObject, prices: Prices | None = None) -> Answer:
    """Safe to call from several threads. The SDK retries what is worth retrying."""
    dialect = endpoint.dialect_for(openai_chat.NAME if "messages" in request else openai_responses.NAME)
    with _CONNECTING:
        sdk, client = _client(endpoint)
    betas = beta_headers(request) if dialect == anthropic.NAME else {}
    started = time.monotonic()
    try:
        text = client.post(
            ROUTES[dialect],
            cast_to=bytes,
            content=dumps(request).encode(),
            options={"headers": {"Content-Type": "application/json", **betas}},
        ).decode(errors="replace")
    except sdk.APITimeoutError:
        answer = Answer(error=f"{endpoint.place} did not answer within {endpoint.timeout:g} seconds.")
    except sdk.APIConnectionError:
        answer = Answer(error=f"{endpoint.place} could not be reached. Is the address right, and the server running?")
    except sdk.APIStatusError as failure:
        status = failure.status_code
        advice = _STATUS_ADVICE.get(status, "failed on its side" if status >= 500 else "refused the request")
        said = _excerpt(endpoint, failure.response.text)
        answer = Answer(error=f"{endpoint.place} {advice} (HTTP {status}). {said}".strip(), fatal=status in (401, 403))
    else:
        answer = _read(endpoint, dialect, text, prices or Prices())
    return replace(answer, seconds=time.monotonic() - started)


def beta_headers(request: JsonObject) -> dict[str, str]:
    """For Anthropic. A log keeps the body, but not the header that switched its beta features on."""
    betas = {"context_management": "context-management-2025-06-27", "output_format": "structured-outputs-2025-11-13"}
    needed = [beta for key, beta in betas.items() if key in request]
    needed += ["compact-2026-01-12"] if "compact_20260112" in dumps(request.get("context_management")) else []
    return {"anthropic-beta": ",".join(needed)} if needed else {}


def _read(endpoint: Endpoint, dialect: str, text: str, prices: Prices) -> Answer:
    try:
        body = loads(text)
        reply = DIALECTS[dialect].read_response(body)
        understood = bool(reply.blocks or reply.finish_reason) and not body.get("error")
    except (Refusal, ValueError, TypeError, AttributeError, KeyError, RecursionError):
        understood = False
    if not understood:
        return Answer(error=f"{endpoint.place} sent something that is not a model's reply. {_excerpt(endpoint, text)}")
    usage, cost = reply.usage, None
    if usage.input is not None and (rates := prices.rates(endpoint.model, usage.input)):
        cost = rates.input_cost(usage.input, usage.cached or 0, usage.cache_write or 0)
        cost += (usage.output or 0) * rates.output
    return replace(
        read_answer(reply.blocks),
        cut_short=as_text(reply.finish_reason) in _CUT_SHORT,
        input_tokens=usage.input,
        output_tokens=usage.output,
        cost=cost,
    )


def _excerpt(endpoint: Endpoint, text: str) -> str:
    match embedded(text):
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"detail": str(message)}:
            text = message
    # Some servers quote the key that they refuse.
    text = shortened(text.replace(endpoint.key, "[key]") if endpoint.key else text, 300)
    return f"It said: {as_text(text)}" if text else ""


@lru_cache(maxsize=4)
def _client(endpoint: Endpoint) -> tuple[Any, Any]:
    settings: dict[str, Any] = {"timeout": endpoint.timeout, "max_retries": endpoint.retries}
    if endpoint.provider is Provider.ANTHROPIC:
        import anthropic as sdk

        http = sdk.DefaultHttpxClient(follow_redirects=False)
        return sdk, sdk.Anthropic(api_key=endpoint.key, http_client=http, **settings)
    import openai

    def only_its_own_key(request: Any) -> None:
        """The SDK adds whatever the environment holds for OpenAI: organisation, project, custom headers."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if endpoint.key:
            request.headers["Authorization"] = f"Bearer {endpoint.key}"

    hooks = {"request": [only_its_own_key]} if endpoint.url else {}
    transport = openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)
    key = "unused" if endpoint.url else endpoint.key
    return openai, openai.OpenAI(api_key=key, base_url=endpoint.url, http_client=transport, **settings)
