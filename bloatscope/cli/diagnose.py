"""`bloatscope report`, `check` and `analyse`."""

from __future__ import annotations

import typer

commands = typer.Typer()
