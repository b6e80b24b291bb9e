"""The last touches to a request's body, and its address and headers. Sending and exporting both use these."""

from __future__ import annotations

import os
import re
from typing import NamedTuple
from urllib.parse import quote

from bloatscope.providers.endpoints import AZURE_KEY_VARIABLE, Endpoint, Provider, find_provider
from bloatscope.trims import parameters
from ingest.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from ingest.jsonio import JsonObject, dumps

PROMPT_REPLY_TOKENS = 4096
"""Leaves room for a summary or a ruling after a reasoning model has thought."""
LONG_REPLY = 8192
"""A reply that may pass this many tokens is streamed, since a connection that stays silent gets dropped."""
# The version of 2026-10-21 rejects temperature, top_p and top_k, which recorded requests may have.
_ANTHROPIC_VERSION = "2023-06-01"
# A log keeps the body, but not the header that switched its beta features on.
_ANTHROPIC_BETAS = {
    r'"context_management":': "context-management-2025-06-27",
    r'"output_format":': "structured-outputs-2025-11-13",
    r'"type":"compact(ion|_20260112)"': "compact-2026-01-12",
    r'"compaction":': "compact-2026-09-04",
    r'"type":"(computer|bash|text_editor)_20241022"': "computer-use-2024-10-22",
    r'"type":"computer_20250124"': "computer-use-2025-01-24",
    r'"type":"computer_20251124"': "computer-use-2025-11-24",
    r'"speed":"fast"': "fast-mode-2026-02-01",
    r'"task_budget":': "task-budgets-2026-03-13",
    r'"type":"tool_(addition|removal)"': "mid-conversation-tool-changes-2026-07-01",
    r'"type":"tool_definition"': "inline-tools-2026-09-15",
}
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_OPENAI_REASONS = re.compile(r"gpt-[5-9](?!.*chat)|o\d|codex-")
# Azure's dated API knows `max_completion_tokens` from this version on.
_NEWER_AZURE = "api-version=2024-09"
# Gemini 3 rejects a function call with no signature. Google gives this value for calls that another model made.
_UNSIGNED = "skip_thought_signature_validator"


class Route(NamedTuple):
    url: str
    headers: dict[str, str]
    """Holds all but the key."""
    key_header: str
    key_prefix: str
    key_variable: str


def finish_body(body: JsonObject, dialect: str, endpoint: Endpoint | None, *, long: bool = False) -> JsonObject:
    """Ask that nothing be stored, and that a long reply be streamed. `long` says that the recorded reply was."""
    if dialect == gemini.NAME and endpoint and not endpoint.model.startswith(("gemini-1", "gemini-2")):
        return body | {"contents": _sign_calls(body.get("contents"))}
    if dialect in (gemini.NAME, bedrock.NAME):
        return body
    body, model = dict(body), str(body.get("model"))
    if endpoint:
        is_openai = endpoint.is_openai
        renames = is_openai or (endpoint.is_azure and endpoint.base_url.partition("?")[2] >= _NEWER_AZURE)
        if renames and "max_tokens" in body:
            # OpenAI's reasoning models refuse `max_tokens`, and most other servers know nothing else.
            body["max_completion_tokens"] = body.pop("max_tokens")
    else:
        is_openai = dialect == openai_chat.NAME and (find_provider(model) or [None])[0] is Provider.OPENAI
    if is_openai or dialect == openai_responses.NAME:
        body["store"] = False
    if dialect == openai_responses.NAME and _OPENAI_REASONS.match(model):
        # With nothing stored, only this lets the next step of a path send the reasoning back.
        body["include"] = list(dict.fromkeys([*(body.get("include") or ()), "reasoning.encrypted_content"]))
    if long or _allows_long_reply(body):
        body["stream"] = True
        body |= {"stream_options": {"include_usage": True}} if dialect == openai_chat.NAME else {}
    return body


def build_prompt(endpoint: Endpoint, prompt: str, max_tokens: int = PROMPT_REPLY_TOKENS) -> JsonObject:
    """Build a request of one user message."""
    dialect = endpoint.choose_dialect(openai_chat.NAME)
    body = parameters.set_model({}, dialect, endpoint.model, endpoint.max_tokens or max_tokens)
    if dialect == gemini.NAME:
        return body | {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}
    return finish_body(body | {"messages": [{"role": "user", "content": prompt}]}, dialect, endpoint)


def find_route(endpoint: Endpoint, dialect: str, body: JsonObject) -> Route:
    base, mark, query = endpoint.base_url.partition("?")
    headers, variable = {"Content-Type": "application/json"}, endpoint.provider.key_variable
    if dialect == anthropic.NAME:
        text = dumps(body)
        betas = ",".join(beta for pattern, beta in _ANTHROPIC_BETAS.items() if re.search(pattern, text))
        headers |= {"anthropic-version": _ANTHROPIC_VERSION} | ({"anthropic-beta": betas} if betas else {})
        return Route(f"{base.removesuffix('/v1')}/v1/messages", headers, "x-api-key", "", variable)
    if dialect == gemini.NAME:
        method = "streamGenerateContent?alt=sse" if _allows_long_reply(body) else "generateContent"
        url = f"{base.removesuffix('/v1beta')}/v1beta/models/{quote(endpoint.model, safe='')}:{method}"
        return Route(url, headers, "x-goog-api-key", "", variable)
    url = f"{base}/{'responses' if dialect == openai_responses.NAME else 'chat/completions'}{mark}{query}"
    if endpoint.is_azure and endpoint.provider is Provider.COMPATIBLE:
        return Route(url, headers, "api-key", "", AZURE_KEY_VARIABLE)
    if endpoint.provider is Provider.OPENAI:
        headers |= {header: os.environ[name] for header, name in _OPENAI_HEADERS.items() if os.environ.get(name)}
    return Route(url, headers, "Authorization", "Bearer ", variable)


def _allows_long_reply(body: JsonObject) -> bool:
    return (parameters.read_reply_limit(body) or 0) > LONG_REPLY


def _sign_calls(contents: object) -> object:
    def sign(content: object) -> object:
        if not isinstance(content, dict) or not isinstance(parts := content.get("parts"), list):
            return content
        first = next((p for p in parts if isinstance(p, dict) and p.keys() & {"functionCall", "function_call"}), None)
        if first is None or first.get("thoughtSignature") or first.get("thought_signature"):
            return content
        return content | {"parts": [p | {"thoughtSignature": _UNSIGNED} if p is first else p for p in parts]}

    return list(map(sign, contents)) if isinstance(contents, list) else contents
