"""`bloatscope compare` and `bloatscope experiment`."""

from __future__ import annotations

import typer

commands = typer.Typer()
