"""Where a request can be sent. Only the user names an endpoint: never a trace, and never a link."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlsplit

from ingest.dialects import anthropic, gemini, openai_chat, openai_responses
from ingest.errors import Refusal

ENDPOINT_VARIABLE, AZURE_KEY_VARIABLE = "BLOATSCOPE_ENDPOINT", "AZURE_OPENAI_API_KEY"
HOW_TO_CONNECT = (
    "To get new replies, set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, or name an OpenAI-compatible "
    "server (Ollama, vLLM, llama.cpp, Azure) with --endpoint URL --model NAME."
)
_CLAUDE = re.compile(r"claude-[\w.-]+?(?=-v\d+(?::\d+)?$|[@:\[]|$)")
_OPENAI = re.compile(r"(?:^|/)((?:gpt-(?!oss)|chatgpt-|o\d|ft:gpt-|codex-)[^/]*)$")
_GEMINI = re.compile(r"(?:^|[/:])(gemini-[\w.-]+)$")
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_AZURE_DEPLOYMENT, _AZURE_V1 = "/openai/deployments/", "/openai/v1"
_ROUTE = re.compile(r"/(chat/completions|responses|messages)$")
_API_VERSION = re.compile(r"api-version=[\w.-]+")


class Provider(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    COMPATIBLE = "compatible"

    @property
    def label(self) -> str:
        return {"openai": "OpenAI", "compatible": "Your own server"}.get(self.value, self.value.capitalize())

    @property
    def key_variable(self) -> str:
        return f"{ENDPOINT_VARIABLE}_KEY" if self is Provider.COMPATIBLE else f"{self.name}_API_KEY"

    @property
    def has_key(self) -> bool:
        return bool(_read_variable(self.key_variable))


# Each provider's own address, and the variable by which its SDK is pointed elsewhere.
_ADDRESSES = {
    Provider.OPENAI: ("https://api.openai.com/v1", "OPENAI_BASE_URL"),
    Provider.ANTHROPIC: ("https://api.anthropic.com", "ANTHROPIC_BASE_URL"),
    Provider.GEMINI: ("https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL"),
}
_HOSTS = {urlsplit(url).netloc: provider for provider, (url, _) in _ADDRESSES.items()}


@dataclass(frozen=True)
class Endpoint:
    """Make one with `connect`. It holds a key, so save its `label`, never itself."""

    provider: Provider
    model: str
    url: str | None = None
    """Is None for the provider's own address."""
    key: str = field(default="", repr=False)
    timeout: float = 120
    retries: int = 2
    max_tokens: int | None = None
    """Caps each reply, in place of the recorded limit."""

    @property
    def base_url(self) -> str:
        return self.url or (_ADDRESSES[self.provider][0] if self.provider in _ADDRESSES else "")

    @property
    def place(self) -> str:
        return urlsplit(self.url).netloc if self.url else self.provider.label

    @property
    def label(self) -> str:
        return f"{self.model} at {self.place}"

    @property
    def is_azure(self) -> bool:
        return self.is_azure_deployment or (_is_azure_host(self.base_url) and self.base_url.endswith(_AZURE_V1))

    @property
    def is_azure_deployment(self) -> bool:
        """Azure's dated API names the deployment in the address, and takes only Chat Completions."""
        return _AZURE_DEPLOYMENT in self.base_url

    @property
    def is_openai(self) -> bool:
        """The server has OpenAI's own API, with Responses and its checks on parameters."""
        return self.provider is Provider.OPENAI or (self.is_azure and not self.is_azure_deployment)

    def choose_dialect(self, recorded: str) -> str:
        own = {Provider.ANTHROPIC: anthropic.NAME, Provider.GEMINI: gemini.NAME}
        kept = self.is_openai and recorded == openai_responses.NAME
        return own.get(self.provider, recorded if kept else openai_chat.NAME)


def find_provider(model: str | None) -> tuple[Provider, str] | None:
    """Return the provider that makes a model, and its own name for it. Gateways spell names in their own ways."""
    if found := _CLAUDE.search(model or ""):
        name = re.sub(r"^claude-([4-9](?:-\d)?)-([a-z]+)", r"claude-\2-\1", found[0].replace(".", "-"))
        return Provider.ANTHROPIC, f"{name}-0" if re.fullmatch(r"claude-[a-z]+-4", name) else name
    if found := _GEMINI.search(model or ""):
        return Provider.GEMINI, found[1]
    return (Provider.OPENAI, found[1]) if (found := _OPENAI.search(model or "")) else None


def read_configured_url() -> str:
    return _read_variable(ENDPOINT_VARIABLE)


def connect(provider: Provider, model: str, url: str = "", key: str = "", *, remote: bool = False) -> Endpoint:
    """`key` is one that the user typed. `remote` says that the user is not the one who runs this server."""
    model, key = model.strip(), key.strip()
    if not model:
        raise Refusal("Name the model to ask.")
    if provider is Provider.COMPATIBLE:
        address: str | None = (url := _parse_url(url))
        is_configured = bool(read_configured_url()) and url == _parse_url(read_configured_url())
        if remote and not is_configured:
            raise Refusal(f"This app is shared, so it only calls the server that its {ENDPOINT_VARIABLE} names.")
        key = key or (_read_variable(provider.key_variable) if is_configured else "")
        key = key or (_read_variable(AZURE_KEY_VARIABLE) if _is_azure_host(url) else "")
    else:
        if not (key := key or _read_variable(provider.key_variable)):
            raise Refusal(f"{provider.label} needs a key: set {provider.key_variable}.")
        own, variable = _ADDRESSES[provider]
        address = _parse_url(_read_variable(variable) or own, "", variable)
        address = None if address == own else address
    if not (key.isascii() and key.isprintable()):
        raise Refusal("The key has a character that no key has. Paste it again.")
    return Endpoint(provider, model, address, key)


def connect_from_options(url: str | None, model: str | None, recorded_model: str | None) -> Endpoint | None:
    """Connect as `--endpoint` and `--model` ask. Return None where nothing is connected that could answer."""
    wanted = model or recorded_model
    maker = find_provider(wanted)
    if url := url or read_configured_url():
        provider = _HOSTS.get(urlsplit(_parse_url(url)).netloc, Provider.COMPATIBLE)
        if provider is Provider.GEMINI and "/openai" in url:
            provider = Provider.COMPATIBLE
        if not wanted:
            raise Refusal("The record names no model. Give one with --model NAME.")
        return connect(provider, maker[1] if maker and maker[0] is provider else wanted, url)
    return connect(*maker) if maker and maker[0].has_key else None


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_azure_host(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith(_AZURE_HOSTS)


def _parse_url(url: str, usual_path: str = "/v1", name: str = "The endpoint") -> str:
    """Read an address as people paste it: with or without the scheme, `/v1` or the route."""
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable or " " in url:
        raise Refusal(f"{name} must be a web address, such as http://localhost:11434/v1.")
    if parts.username or (parts.query and not _API_VERSION.fullmatch(parts.query)):
        raise Refusal(f"{name} must be an address with no key, and no query but api-version. Give the key on its own.")
    path, query = _ROUTE.sub("", parts.path.rstrip("/")), parts.query
    # Azure also hosts other APIs than OpenAI's, such as Claude's, under paths of their own.
    if not (_is_azure_host(parts.geturl()) and (not path or path.startswith("/openai"))):
        return f"{parts.scheme}://{parts.netloc}{path or usual_path}{query and f'?{query}'}"
    if _AZURE_DEPLOYMENT in path and query:
        return f"https://{parts.netloc}{path}?{query}"
    return f"https://{parts.netloc}{_AZURE_V1}"
