"""`bloatscope` and `bloatscope serve`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from bloatscope import __version__
from bloatscope.cli.common import Db, open_store
from bloatscope.paths import STORE_VARIABLE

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
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    db: Db = None,
) -> None:
    """Open the app."""
    from bloatscope.cli.common import say
    from bloatscope.loading import loader
    from bloatscope.ui.server import run_app

    store = open_store(db)
    with store.reading():
        os.environ[STORE_VARIABLE] = str(store.path)
    if paths:
        report = loader.load(store, paths)
        say("\n".join([*map(str, report.problems), report.summary()]))
    run_app(host, port)
