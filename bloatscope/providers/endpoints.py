"""Where a request can be sent. Only the user names an endpoint: never a trace, and never a link."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlsplit

from ingest.dialects import anthropic, openai_chat, openai_responses
from ingest.errors import Refusal

ENDPOINT_VARIABLE = "BLOATSCOPE_ENDPOINT"
HOW_TO_CONNECT = (
    "To get new replies, set OPENAI_API_KEY or ANTHROPIC_API_KEY, or name an OpenAI-compatible server "
    "(Ollama, vLLM, llama.cpp) with --endpoint URL --model NAME."
)
_CLAUDE = re.compile(r"claude-[\w.-]+?(?=-v\d+(?::\d+)?$|@|$)")
_OPENAI = re.compile(r"(?:^|/)((?:gpt-(?!oss)|chatgpt-|o\d|ft:gpt-|codex-)[^/]*)$")


class Provider(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    COMPATIBLE = "compatible"

    @property
    def label(self) -> str:
        return {"openai": "OpenAI", "anthropic": "Anthropic", "compatible": "Your own server"}[self.value]

    @property
    def key_variable(self) -> str:
        return f"{ENDPOINT_VARIABLE}_KEY" if self is Provider.COMPATIBLE else f"{self.name}_API_KEY"

    @property
    def has_key(self) -> bool:
        return bool(os.environ.get(self.key_variable))


_HOSTS = {"api.openai.com": Provider.OPENAI, "api.anthropic.com": Provider.ANTHROPIC}


@dataclass(frozen=True)
class Endpoint:
    """Make one with `connect`. It holds a key, so save its `label`, never itself."""

    provider: Provider
    model: str
    url: str | None = None
    key: str = field(default="", repr=False)
    timeout: float = 120
    retries: int = 2
    max_tokens: int | None = None
    """A cap on each reply, in place of the recorded one."""

    @property
    def place(self) -> str:
        return urlsplit(self.url).netloc if self.url else self.provider.label

    @property
    def label(self) -> str:
        return f"{self.model} at {self.place}"

    def dialect_for(self, recorded: str) -> str:
        if self.provider is Provider.ANTHROPIC:
            return anthropic.NAME
        return recorded if (self.provider, recorded) == (Provider.OPENAI, openai_responses.NAME) else openai_chat.NAME


def find_provider(model: str | None) -> tuple[Provider, str] | None:
    """The provider that makes a model, and its own name for it: logs add a gateway's prefix or suffix."""
    if found := _CLAUDE.search(model or ""):
        return Provider.ANTHROPIC, found[0]
    return (Provider.OPENAI, found[1]) if (found := _OPENAI.search(model or "")) else None


def read_configured_url() -> str:
    return os.environ.get(ENDPOINT_VARIABLE, "").strip()


def connect(provider: Provider, model: str, url: str = "", key: str = "", *, remote: bool = False) -> Endpoint:
    """`key` is one that the user typed. `remote` says that the user is not the one who runs this server."""
    key = key.strip()
    if not model.strip():
        raise Refusal("Name the model to ask.")
    if not (key.isascii() and key.isprintable()):
        raise Refusal("The key has a character that no key has. Paste it again.")
    if provider is not Provider.COMPATIBLE:
        if not (key := key or os.environ.get(provider.key_variable, "").strip()):
            raise Refusal(f"{provider.label} needs a key: set {provider.key_variable}.")
        return Endpoint(provider, model.strip(), key=key)
    address = _base_url(url)
    is_configured = bool(read_configured_url()) and address == _base_url(read_configured_url())
    if remote and not is_configured:
        raise Refusal(f"This app is shared, so it only calls the server that its {ENDPOINT_VARIABLE} names.")
    if is_configured:
        key = key or os.environ.get(provider.key_variable, "").strip()
    return Endpoint(provider, model.strip(), address, key)


def connect_from_options(url: str | None, model: str | None, recorded_model: str | None) -> Endpoint | None:
    """For `--endpoint` and `--model`. None where nothing is connected that could answer."""
    wanted = model or recorded_model
    home = find_provider(wanted)
    if url := url or read_configured_url():
        provider = _HOSTS.get(urlsplit(_base_url(url)).netloc, Provider.COMPATIBLE)
        if not wanted:
            raise Refusal("The record names no model. Give one with --model NAME.")
        return connect(provider, home[1] if home and home[0] is provider else wanted, url)
    return connect(*home) if home and home[0].has_key else None


def _base_url(url: str) -> str:
    """As people paste it: with or without the scheme, `/v1` or the route."""
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable or " " in url:
        raise Refusal("The endpoint must be a web address, such as http://localhost:11434/v1.")
    if parts.username or parts.query:
        raise Refusal("The endpoint's address must hold no key or query. Give the key on its own.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/chat/completions') or '/v1'}"
