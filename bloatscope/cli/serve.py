"""`bloatscope` and `bloatscope serve`."""

from __future__ import annotations

import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bloatscope import __version__
from bloatscope.cli.common import Db, open_store, say, show_progress
from bloatscope.paths import STORE_VARIABLE
from ingest.errors import Refusal

commands = typer.Typer()


def open_app(
    context: typer.Context,
    db: Db = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """With no command, opens the app."""
    if version:
        typer.echo(f"bloatscope {__version__}")
        raise typer.Exit
    if db:
        os.environ[STORE_VARIABLE] = str(db)
    if context.invoked_subcommand is None:
        serve()


@commands.command()
def serve(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help="Traces to load first.")] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65535, help="Default: 8501, or the next free.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="H", help="The address to listen on. Any but loopback demands a token or a login.")
    ] = "127.0.0.1",
    redact: Annotated[bool, typer.Option("--redact", help="Mask API keys in PATH and in live traces.")] = False,
    redact_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Mask whatever matches this there, and API keys.")
    ] = None,
    db: Db = None,
) -> None:
    """Open the app. It also takes live traces over OTLP/HTTP."""
    from bloatscope.cli.load import tell
    from bloatscope.loading import loader
    from bloatscope.ui.server import find_free_port, run_app
    from ingest.options import Options

    options = Options(redact=redact, redact_patterns=tuple(redact_pattern or ()))
    host = host.strip("[]")
    new_token = _secure(host)
    port = find_free_port(host, port)
    store = open_store(db, refresh=False)
    with store.reading():
        os.environ[STORE_VARIABLE] = str(store.path)
    if paths:
        with show_progress() as progress:
            report = loader.load(store, paths, options, progress, quick=True)
        tell(report)
    with suppress(KeyboardInterrupt):
        run_app(host, port, options, partial(_welcome, host, port, new_token))


def _secure(host: str) -> str | None:
    """Makes sure that other machines need a token or a login. Returns the token, if it had to make one up."""
    from bloatscope.ui.access import SHORTEST_TOKEN, TOKEN_VARIABLE, Access, is_loopback

    access = Access.configured()
    if 0 < len(access.token) < SHORTEST_TOKEN:
        raise Refusal(f"{TOKEN_VARIABLE} is too easy to guess: give it {SHORTEST_TOKEN} characters or more.")
    if access.shared or is_loopback(host):
        return None
    os.environ[TOKEN_VARIABLE] = token = secrets.token_urlsafe(24)
    return token


def _welcome(host: str, port: int, new_token: str | None) -> None:
    from bloatscope.ui.access import TOKEN_VARIABLE, Access, is_loopback

    access = Access.configured()
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    url = f"http://{name}:{port}"
    say(f"Bloatscope is at {url}" + (f"/?token={new_token}" if new_token else ""))
    if access.token or not access.shared:
        say(f"To send it live traces: OTEL_EXPORTER_OTLP_ENDPOINT={url}")
    if access.token:
        token = new_token or f"${TOKEN_VARIABLE}"
        say(f'  and OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20{token}"')
    if new_token:
        say(f"This token lasts until the server stops. Set {TOKEN_VARIABLE} to keep one.")
    say("Press Ctrl+C to stop.")
    has_screen = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if sys.stdout.isatty() and has_screen and is_loopback(host):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
