"""Stands before every route, so that pages, their websocket, uploads, media and OTLP follow one rule."""

from __future__ import annotations

import re
from html import escape
from urllib.parse import parse_qs, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bloatscope.ui import login, receiver
from bloatscope.ui.access import HOSTS_VARIABLE, TOKEN_VARIABLE, Access, is_loopback, is_same_origin

_HEALTH = "/_stcore/health"
_COOKIE_SECONDS = 30 * 24 * 3600
_LARGEST_FORM = 4096
# A proxy on this machine makes every visitor look local, and only its headers show it.
_FORWARDING = re.compile(
    r"(x-)?(original-)?forwarded(-.*)?|via|.*-(real|client|connecting)-ip|x-envoy-external-address"
)
_HEADERS = {
    # Should trace text ever be drawn as markup, it still could not call out through an image.
    "content-security-policy": "img-src 'self' data: blob:; media-src 'self' data: blob:; frame-ancestors 'self'",
    "referrer-policy": "same-origin",
}
_ONLY_LOCAL = (
    "This Bloatscope serves only its own machine, as localhost or 127.0.0.1. To share it, also through a proxy or "
    f"a container's port, start it with `bloatscope serve --host 0.0.0.0` or set {TOKEN_VARIABLE}."
)
_NEEDS_TOKEN = 'This Bloatscope needs its token: set OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20<token>".'
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Sign in · Bloatscope</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<style>
body {{ font: 1rem/1.5 system-ui, sans-serif; max-width: 24rem; margin: 18vh auto; padding: 0 1rem; }}
input, button {{ font: inherit; width: 100%; box-sizing: border-box; padding: .5rem; margin: .25rem 0 .75rem; }}
</style><main><h1>Bloatscope</h1>{}</main></html>"""
_FORM = """<p>{}</p><form method="post"><label for="token">Access token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<button>Sign in</button></form>"""


class Gatekeeper:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._access = Access.configured()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.append(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            connection = HTTPConnection(scope)
            if self._objection(connection) is None and self._is_admitted(connection):
                await self._app(scope, receive, send)
            else:
                await send({"type": "websocket.close", "code": 1008})
        else:
            answer = await self._own_answer(Request(scope, receive))
            await (answer or self._app)(scope, receive, send_with_headers)

    def _objection(self, connection: HTTPConnection) -> str | None:
        """Say what is wrong with where a request comes from, whoever sent it."""
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        if not self._access.shared:
            local = connection.client is not None and is_loopback(connection.client.host)
            if not (local and self._access.answers_to(host)) or any(map(_FORWARDING.fullmatch, connection.headers)):
                return _ONLY_LOCAL
        elif not self._access.answers_to(host) and connection.scope["path"] != _HEALTH:
            return f"This Bloatscope does not answer to that host name. Add it to {HOSTS_VARIABLE}."
        if origin is not None and not is_same_origin(origin, host):
            return "Requests from other sites' pages are refused. A proxy must pass the Host header on unchanged."
        return None

    def _is_admitted(self, connection: HTTPConnection) -> bool:
        access, path = self._access, connection.scope["path"]
        if not access.shared or path == _HEALTH:
            return True
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and access.is_token(given.strip())
        if path in receiver.PATHS:
            return has_token
        if access.logins:
            # With a login, the token that every agent holds sends traces but does not read them.
            return path in login.PATHS or ((user := login.read_user(connection)) is not None and access.admits(user))
        return has_token or access.has_cookie(connection.cookies)

    async def _own_answer(self, request: Request) -> Response | None:
        is_otlp = request.scope["path"] in receiver.PATHS
        if objection := self._objection(request):
            return receiver.build_failure(request, 403, objection) if is_otlp else PlainTextResponse(objection, 403)
        by_token = self._access.token and not self._access.logins and not is_otlp
        if by_token and request.method == "GET" and "token" in request.query_params:
            return self._sign_in(request, request.query_params["token"])
        if self._is_admitted(request):
            return None
        if is_otlp:
            return receiver.build_failure(request, 401, _NEEDS_TOKEN, {"www-authenticate": "Bearer"})
        if not by_token:
            return self._login_page(request)
        length = request.headers.get("content-length", "")
        if request.method == "POST" and length.isdecimal() and int(length) <= _LARGEST_FORM:
            form = parse_qs((await request.body()).decode(errors="replace"))
            return self._sign_in(request, form.get("token", [""])[0])
        return _render_page(401, _FORM.format("Whoever started this server has its token."))

    def _sign_in(self, request: Request, given: str) -> Response:
        """Set the cookie, and go on to the address that was asked for, without the token in it."""
        if not self._access.is_token(given.strip()):
            return _render_page(401, _FORM.format("<strong role='alert'>That is not this server's token.</strong>"))
        query = urlencode([(key, value) for key, value in request.query_params.multi_items() if key != "token"])
        path = "/" + request.scope["path"].lstrip("/\\")
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        secure = request.scope["scheme"] == "https" or request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(*self._access.cookie, max_age=_COOKIE_SECONDS, httponly=True, secure=secure)
        return response

    @staticmethod
    def _login_page(request: Request) -> Response:
        if user := login.read_user(request):
            who = escape(str(user.get("email") or "This account"))
            return _render_page(403, f"<p>{who} may not use this server.</p><p><a href='/auth/logout'>Sign out</a></p>")
        address = escape(login.build_login_url())
        return _render_page(401, f"<p>This server is for its team.</p><p><a href='{address}'>Sign in</a></p>")


def _render_page(status: int, body: str) -> Response:
    return HTMLResponse(_PAGE.format(body), status, {"cache-control": "no-store", "www-authenticate": "Bearer"})
