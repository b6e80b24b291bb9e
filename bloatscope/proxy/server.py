"""Runs the proxy on loopback until it is told to stop."""

from __future__ import annotations

import asyncio
import errno
import gc
import signal
import socket
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import aiohttp
import httpx2
from aiohttp import web

from bloatscope.proxy.relay import Relay
from bloatscope.proxy.reporting import report_to_terminal
from bloatscope.proxy.sink import CallSink
from bloatscope.proxy.trimming import Trimmer
from bloatscope.proxy.upstream import Upstream, is_local_host
from ingest.errors import Refusal
from ingest.options import Options

_HOST = "127.0.0.1"
_USUAL_PORTS = range(8787, 8887)
_CONNECT_SECONDS = 30
_GRACE_SECONDS = 10
_HEADER_BYTES = 64 * 1024
_BACKLOG = 1024


def run_proxy(
    upstream: Upstream,
    port: int | None,
    store_path: Path,
    options: Options,
    tags: Mapping[str, str],
    trimmer: Trimmer | None,
    on_start: Callable[[str], None],
) -> bool:
    """Serve until SIGTERM or Ctrl+C, and return whether every call was stored. `on_start` gets the proxy's URL."""
    listener = _listen(port)
    port = listener.getsockname()[1]
    if is_local_host(upstream.origin.host or "") and upstream.origin.port == port:
        raise Refusal(f"The upstream would be the proxy itself, on port {port}. Choose another --port.")
    report_to_terminal()
    # A thread that trims or writes must hand the interpreter back to the streams soon.
    sys.setswitchinterval(0.001)
    gc.freeze()

    async def serve() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        with sink:
            async with _open_session() as session:
                runner = await _start(Relay(upstream, session, sink.add, tags, trimmer), listener)
                on_start(f"http://{_HOST}:{port}")
                await stop.wait()
                await runner.cleanup()
                # The calls that were cancelled record themselves as they unwind.
                if unwinding := asyncio.all_tasks() - {asyncio.current_task()}:
                    await asyncio.wait(unwinding, timeout=_GRACE_SECONDS)

    sink = CallSink(store_path, options)
    asyncio.run(serve())
    return sink.is_complete


def _listen(wanted: int | None) -> socket.socket:
    for port in _USUAL_PORTS if wanted is None else [wanted]:
        try:
            return socket.create_server((_HOST, port), backlog=_BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Refusal(f"Cannot listen on port {port}: {(error.strerror or '').partition(' (')[0]}.") from None
    raise Refusal(f"Port {port} is in use. Stop that program, or choose another port with --port.")


def _open_session() -> aiohttp.ClientSession:
    """Open a client that adds nothing to a request, and waits for a reply as long as the agent does."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=httpx2.create_ssl_context()),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )


async def _start(relay: Relay, listener: socket.socket) -> web.ServerRunner:
    server = web.Server(
        relay.handle,
        handler_cancellation=True,
        auto_decompress=False,
        access_log=None,
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )
    # The runner waits this long twice before it cancels a call.
    runner = web.ServerRunner(server, shutdown_timeout=_GRACE_SECONDS / 2)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=_BACKLOG).start()
    return runner
