"""`bloatscope price`."""

from __future__ import annotations

import typer

commands = typer.Typer()
