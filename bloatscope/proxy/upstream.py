"""The one server that the proxy calls, and which of its paths are calls to a model."""

from __future__ import annotations

import ipaddress
import re
import urllib.request
from base64 import b64encode
from urllib.parse import unquote

from yarl import URL

from ingest.errors import Refusal

# The Assistants API has a `/messages` too, under a thread, and it calls no model.
_MODEL_CALL = re.compile(
    r"(?!.*/threads/).*/(?:chat/completions|responses|messages"
    r"|(?P<model>[^/]+):(?:generateContent|streamGenerateContent|(?<!count-tokens:)rawPredict|streamRawPredict))/?"
)


class Upstream:
    """Holds the upstream's URL. Only its origin is ever shown, since any other part may hold a key."""

    def __init__(self, url: str) -> None:
        try:
            parsed = URL(url.strip())
            valid = parsed.scheme in ("http", "https") and bool(parsed.host and parsed.port)
        except ValueError:
            valid = False
        if not valid:
            raise Refusal("--upstream must be an http or https URL, such as https://api.openai.com.")
        self.origin = parsed.origin()
        self.path = parsed.raw_path.rstrip("/")
        self._query = parsed.raw_query_string
        login = f"{parsed.user or ''}:{parsed.password or ''}"
        self.authorization = None if login == ":" else f"Basic {b64encode(login.encode()).decode()}"
        self.secrets = [parsed.password or parsed.user or "", *(self.authorization or "").split()[1:]]
        host = parsed.host or ""
        is_direct = is_local_host(host) or urllib.request.proxy_bypass(host)
        self.network_proxy = None if is_direct else urllib.request.getproxies().get(parsed.scheme)

    def locate(self, target: str) -> URL:
        """Add a request's path and query to the URL. They are never parsed as a URL, so they cannot name a host."""
        path, _, query = target.partition("?")
        if not path.startswith("/") or ".." in re.split(r"[/\\]", unquote(path)):
            raise Refusal("The request's path must start with a slash and stay under the upstream's URL.")
        return URL.build(
            scheme=self.origin.scheme,
            authority=self.origin.raw_authority,
            path=self.path + path,
            query_string="&".join(filter(None, (self._query, query))),
            encoded=True,
        )


def is_model_call(method: str, url: URL) -> bool:
    return method == "POST" and _MODEL_CALL.fullmatch(url.path) is not None


def find_model(url: URL) -> str | None:
    """Find the model in a path. Gemini and Vertex name it there, and not in the body."""
    found = _MODEL_CALL.fullmatch(url.path)
    return found["model"] if found else None


def name_endpoint(url: URL) -> str:
    """Name a path by its last word, since the rest may hold an id or a key."""
    words = [word for word in re.split("[/:]", url.path) if re.fullmatch(r"[A-Za-z_]{3,20}", word)]
    return f"…/{words[-1]}" if words else "another path"


def is_local_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
