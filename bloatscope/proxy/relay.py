"""Passes each request to the upstream, and its reply back as it arrives."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Mapping

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from bloatscope.proxy import labels
from bloatscope.proxy.capture import Capture
from bloatscope.proxy.credentials import list_secrets
from bloatscope.proxy.trimming import Trimmer
from bloatscope.proxy.upstream import Upstream, is_local_host, is_model_call, name_endpoint
from ingest.errors import Refusal

_ONE_HOP = frozenset(
    (
        *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
        *("te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
    )
)
_CANCELLED = "The call was cancelled before its reply ended."
_BROKEN_OFF = "The upstream broke off its reply."
_log = logging.getLogger(__name__)


class Relay:
    def __init__(
        self,
        upstream: Upstream,
        session: aiohttp.ClientSession,
        record: Callable[[Capture], None],
        tags: Mapping[str, str],
        trimmer: Trimmer | None,
    ) -> None:
        self._upstream, self._session, self._record = upstream, session, record
        self._tags, self._trimmer = tags, trimmer

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._dispatch(request)
        except ConnectionError:
            raise
        except Exception as error:
            _log.warning("A request could not be relayed (%s).", type(error).__name__)
            raise

    async def _dispatch(self, request: web.BaseRequest) -> web.StreamResponse:
        if _is_from_web_page(request):
            return _refuse(
                403, "The proxy serves programs on this machine, at 127.0.0.1 or localhost, and no web page."
            )
        try:
            url = self._upstream.locate(request.raw_path)
        except Refusal as refusal:
            return _refuse(400, str(refusal))
        if request.headers.get("upgrade", "").lower() == "websocket":
            return _refuse(426, "The proxy does not relay WebSockets. Use HTTP.")
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        headers = _copy_headers(request.headers)
        if self._upstream.authorization:
            headers.setdefault("Authorization", self._upstream.authorization)
        if not is_model_call(request.method, url):
            if request.method == "POST":
                _log.warning("A POST to %s was relayed. Only calls to the four APIs are recorded.", name_endpoint(url))
            return await self._forward(request, url, headers, request.content if request.body_exists else None)
        return await self._forward_call(request, url, headers)

    async def _forward_call(self, request: web.BaseRequest, url: URL, headers: CIMultiDict[str]) -> web.StreamResponse:
        body = await request.content.read()
        given = labels.read_labels(request.headers.items())
        given["metadata"] = {**self._tags, **given["metadata"]}
        secrets = [*list_secrets([*request.headers.items(), *url.query.items()]), *self._upstream.secrets]
        capture = Capture(url, given, secrets, time.time(), body, headers.get("content-encoding", ""))
        if self._trimmer:
            await asyncio.to_thread(self._trimmer.apply, capture)
            if capture.request is not body:
                for stale in ("content-length", "content-encoding", "content-md5", "content-digest"):
                    headers.popall(stale, None)
        start = time.monotonic()
        try:
            return await self._forward(request, url, headers, capture.request, capture)
        except (asyncio.CancelledError, ConnectionError):
            capture.interruption = _CANCELLED
            raise
        finally:
            capture.seconds = time.monotonic() - start
            self._record(capture)
            if capture.status == 400 and capture.request is not body:
                _log.warning(
                    "The upstream rejected a trimmed request. If it takes the whole one, stop using the policy."
                )

    async def _forward(
        self,
        request: web.BaseRequest,
        url: URL,
        headers: CIMultiDict[str],
        body: bytes | aiohttp.StreamReader | None,
        capture: Capture | None = None,
    ) -> web.StreamResponse:
        try:
            reply = await self._session.request(
                request.method,
                url,
                headers=headers,
                data=body,
                allow_redirects=False,
                proxy=self._upstream.network_proxy,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            message = f"The proxy got no reply from {self._upstream.origin}: {_explain(error)}."
            if capture:
                capture.interruption = message
            return _refuse(502, message)
        # Leaving early closes the connection, which tells the upstream to stop.
        async with reply:
            return await self._relay_reply(request, reply, capture)

    async def _relay_reply(
        self, request: web.BaseRequest, reply: aiohttp.ClientResponse, capture: Capture | None
    ) -> web.StreamResponse:
        response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=_copy_headers(reply.headers))
        if capture:
            capture.status, capture.response_encoding = reply.status, reply.headers.get("content-encoding", "")
        await response.prepare(request)
        follower = self._trimmer
        while True:
            try:
                chunk = await reply.content.readany()
            except aiohttp.ClientError:
                if capture:
                    capture.interruption = _BROKEN_OFF
                # A proper ending would pass half a reply off as a whole one.
                if request.transport:
                    request.transport.close()
                return response
            if capture:
                capture.chunks.append(chunk)
                if follower and follower.follow_response(capture):
                    follower = None
            if reply.content.at_eof():
                # The client need not wait for its last bytes while the call is recorded.
                await response.write_eof(chunk)
                return response
            await response.write(chunk)


def _is_from_web_page(request: web.BaseRequest) -> bool:
    """Tell a browser's request for a page, including one whose host name was rebound to this machine."""
    headers = request.headers
    host = headers.get("host", "localhost")
    name = host if host.endswith("]") else host.rpartition(":")[0] or host
    return not is_local_host(name) or "origin" in headers or headers.get("sec-fetch-site", "none") != "none"


def _copy_headers(headers: MultiMapping[str]) -> CIMultiDict[str]:
    dropped = _ONE_HOP.union(name.strip() for name in headers.get("connection", "").lower().split(","))
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if (lower := name.lower()) not in dropped and not lower.startswith(labels.PREFIX)
    )


def _refuse(status: int, message: str) -> web.Response:
    """Report an error of the proxy's own, and answer in a shape from which every provider's SDK shows the message."""
    _log.warning("%s", message)
    error = {"type": "bloatscope_proxy_error", "code": status, "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)


def _explain(error: Exception) -> str:
    """Say why the upstream did not answer. The error's own text may quote the URL, and with it a key."""
    match error:
        case aiohttp.ClientConnectorDNSError():
            return "its name is unknown"
        case aiohttp.ClientSSLError():
            return "no secure connection could be made, or its certificate is not trusted"
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            return "the network's proxy, which the environment names, made no connection"
        case aiohttp.ClientConnectorError() | TimeoutError():
            return "it took no connection"
    return "it closed the connection, or does not speak HTTP"
