"""The `bloatscope` command. Each module imports its heavy dependencies inside its commands."""

from __future__ import annotations

import atexit
import gc
import io
import sys

import typer

from bloatscope.cli import (
    cohorts,
    demo,
    diagnose,
    diff,
    experiment,
    load,
    plan,
    prices,
    proxy,
    replay,
    scan,
    serve,
    sql,
)
from bloatscope.cli.common import say
from ingest.errors import Refusal

app = typer.Typer(
    help="See what a model was really sent, what had stopped helping, and what happens without it.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True)(serve.open_app)
for module in (serve, proxy, load, demo, diagnose, diff, plan, replay, scan, cohorts, experiment, sql, prices):
    app.add_typer(module.commands)


def main() -> None:
    # Else Python spends a quarter of a second on collecting what is about to go anyway.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, or an ASCII locale, lacks most of the characters that a trace can hold.
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except Refusal as refusal:
        say(f"Error: {refusal}")
        sys.exit(1)
