"""Starts the app with its theme, wherever it is installed, and keeps the live inbox and the upkeep going beside it."""

from __future__ import annotations

import errno
import runpy
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import streamlit as st

from bloatscope.loading.inbox import Inbox
from bloatscope.loading.upkeep import Upkeep
from bloatscope.paths import find_app_root
from bloatscope.store import Store
from bloatscope.ui import login
from bloatscope.ui.access import Access
from bloatscope.ui.receiver import Receiver
from bloatscope.ui.theme import THEME
from ingest.errors import Refusal
from ingest.options import Options

_USUAL_PORTS = range(8501, 8601)
otlp = Receiver()


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    store = Store()
    with Inbox(store, app.state.get("options") or Options()) as otlp.inbox, Upkeep(store):
        if on_start := app.state.get("on_start"):
            on_start()
        yield


def find_free_port(host: str, wanted: int | None) -> int:
    """Returns the wanted port, or else the first of the usual ones that is free."""
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = (error.strerror or str(error)).partition(" (")[0]
                raise Refusal(f"Cannot listen on {host}, port {port}: {cause}.") from None
        else:
            return port
    which = f"Port {wanted} is" if wanted else f"Ports {_USUAL_PORTS[0]} to {_USUAL_PORTS[-1]} are"
    raise Refusal(f"{which} in use, perhaps by another Bloatscope. Stop that program, or choose a port with --port.")


def run_app(host: str, port: int, options: Options, on_start: Callable[[], None]) -> None:
    """Serves the app until it is stopped. `options` apply to the traces that arrive live."""
    access = Access.configured()
    if access.logins:
        login.check_setup()
    config: dict[str, Any] = {
        **THEME,
        "server.address": host,
        "server.port": port,
        "server.headless": True,
        # To print its welcome, Streamlit asks an outside service for this machine's address.
        "logger.hideWelcomeMessage": True,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": 2000,
        "server.enableAgentApi": False,
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "none" if access.shared else "full",
        "client.showErrorLinks": False,
        "runner.magicEnabled": False,
        # A full collection after every tick of a progress bar starves the work that the bar reports on.
        "runner.postScriptGC": False,
    }
    app: st.App = runpy.run_path(str(find_app_root() / "app.py"))["app"]
    app.state.update(options=options, on_start=on_start)
    app.run(config=config)
