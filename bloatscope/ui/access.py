"""Decides who may use a running server. With no token and no login, only this machine may."""

from __future__ import annotations

import hmac
import ipaddress
import os
import re
from urllib.parse import urlsplit

from msgspec import Struct

TOKEN_VARIABLE = "BLOATSCOPE_TOKEN"
LOGIN_VARIABLE = "BLOATSCOPE_LOGIN"
HOSTS_VARIABLE = "BLOATSCOPE_HOSTS"
SHORTEST_TOKEN = 16


class Access(Struct, frozen=True):
    token: str = ""
    logins: tuple[str, ...] = ()
    """Who may enter through Streamlit's login: email addresses, `@domains`, or `*` for all whom the provider knows."""
    hosts: tuple[str, ...] = ()
    """The names that a shared server answers to; any, if none are given."""

    @classmethod
    def configured(cls) -> Access:
        return cls(os.environ.get(TOKEN_VARIABLE, "").strip(), _read_list(LOGIN_VARIABLE), _read_list(HOSTS_VARIABLE))

    @property
    def shared(self) -> bool:
        return bool(self.token or self.logins)

    def answers_to(self, host: str) -> bool:
        """Check the Host header, which alone gives away a page elsewhere that points its own name at this machine."""
        name = _parse_host(host)
        return is_loopback(name) or (self.shared and bool(name) and (not self.hosts or name in self.hosts))

    def is_token(self, given: str) -> bool:
        return bool(self.token) and _is_same(given, self.token)

    @property
    def cookie(self) -> tuple[str, str]:
        """Name and value that show a browser has given the token. Servers on one host share cookies, hence the name."""
        name, value = (hmac.digest(_encode(self.token), word, "sha256").hex() for word in (b"name", b"value"))
        return f"bloatscope_{name[:8]}", value

    def has_cookie(self, cookies: dict[str, str]) -> bool:
        name, value = self.cookie
        return bool(self.token) and _is_same(cookies.get(name, ""), value)

    def admits(self, user: dict[str, object]) -> bool:
        """Tell whether the user with these claims from the identity provider may enter."""
        verified = user.get("email_verified") not in (False, "false")
        email = str(user.get("email") or "").lower() if verified else ""
        return "*" in self.logins or ("@" in email and bool({email, email[email.rindex("@") :]} & set(self.logins)))


def visitors_are_remote() -> bool:
    """Tell whether people on other machines are let in. The server's files and API keys are not theirs to use."""
    return Access.configured().shared


def is_loopback(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name.removeprefix("::ffff:"))
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return address.is_loopback


def is_same_origin(origin: str, host: str) -> bool:
    return origin.partition("://")[2].lower() == host.lower()


def _parse_host(host: str) -> str:
    if not re.fullmatch(r"[\w.:\[\]-]+", host, re.ASCII):
        return ""
    try:
        return (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _read_list(variable: str) -> tuple[str, ...]:
    return tuple(os.environ.get(variable, "").lower().replace(",", " ").split())


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(_encode(given), _encode(expected))
