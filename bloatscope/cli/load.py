"""`bloatscope load`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from bloatscope.cli.common import Db, open_store, pairs, say

commands = typer.Typer()


@commands.command()
def load(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Trace files, or folders of them.")],
    tools: Annotated[Path | None, typer.Option(metavar="FILE", help="Tool schemas that the log leaves out.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, where the log names none.")] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="K=V", help="A tag for every run.")] = None,
    retrieval_tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A tool whose results are retrieved documents.")
    ] = None,
    db: Db = None,
) -> None:
    """Load traces. Formats are recognised by content, and loading twice changes nothing."""
    from bloatscope.loading import loader
    from ingest.files import TraceFile
    from ingest.options import Options, read_tools_file

    schemas = read_tools_file(TraceFile.at(tools)) if tools else ()
    options = Options(schemas, model, pairs(tag, "--tag"), tuple(retrieval_tool or ()))
    report = loader.load(open_store(db), paths, options)
    for problem in report.problems:
        say(str(problem))
    say(report.summary())
    raise typer.Exit(int(report.refused))
