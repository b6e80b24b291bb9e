"""`bloatscope load` and `bloatscope delete`."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.common import Db, inert, open_store, pairs, say
from bloatscope.text.wording import counted

if TYPE_CHECKING:
    from bloatscope.loading.loader import LoadReport

commands = typer.Typer()
_LISTED_NOTICES = 20


@commands.command()
def load(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Trace files, archives, or folders of them.")
    ] = None,
    tools: Annotated[Path | None, typer.Option(metavar="FILE", help="Tool schemas that the log leaves out.")] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Outcomes and tags, as CSV or JSONL with a `run` or `file` column. With no PATH, for stored runs.",
        ),
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="K=V", help="A tag for every run.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, where the log names none.")] = None,
    retrieval_tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A tool whose results are retrieved documents.")
    ] = None,
    redact: Annotated[bool, typer.Option("--redact", help="Mask API keys before anything is stored.")] = False,
    redact_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Mask whatever matches this, and API keys.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Processes to use. Default: one a core, for large input.")
    ] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on.")] = None,
    db: Db = None,
) -> None:
    """Load traces. Formats are recognised by content, and loading twice changes nothing."""
    if not (paths or labels):
        raise typer.BadParameter("name a file or a folder to load", param_hint="PATH")
    if not paths and (tools or tag or model or retrieval_tool or redact or redact_pattern):
        raise typer.BadParameter("only --labels works without the traces; name them too", param_hint="PATH")
    from bloatscope.loading import loader
    from bloatscope.loading.pools import RARE_COLLECTION
    from ingest.files import TraceFile
    from ingest.options import Options, read_tools_file

    options = Options(
        tools=read_tools_file(TraceFile.at(tools)) if tools else (),
        model=model,
        tags=pairs(tag, "--tag"),
        retrieval_tools=tuple(name.strip() for names in retrieval_tool or () for name in names.split(",")),
        redact=redact,
        redact_patterns=tuple(redact_pattern or ()),
    )
    gc.set_threshold(RARE_COLLECTION)
    table = TraceFile.at(labels) if labels else None
    with progress_bar() as progress:
        report = loader.load(
            open_store(db), paths or [], options, progress, labels=table, workers=workers, cluster=cluster
        )
    tell(report)
    raise typer.Exit(int(report.refused))


@commands.command()
def delete(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN...]", help="Ids or names, or a unique prefix of either.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Every run with this outcome, model, format or tag.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every run.")] = False,
    db: Db = None,
) -> None:
    """Delete runs from the store, with their labels, dismissals and replays. Their files are not touched."""
    if [bool(runs), bool(where), everything].count(True) != 1:
        raise typer.BadParameter("give runs, or --where, or --all")
    from bloatscope.store import inventory, reads, writes

    store = open_store(db)
    with store.reading():
        named = {reads.find_run(store, run) for run in runs or ()}
        run_ids = named or inventory.runs_where(store, pairs(where, "--where"))
    if run_ids and not runs and sys.stdin.isatty():
        typer.confirm(f"Delete {counted(len(run_ids), 'run')}?", abort=True, err=True)
    writes.delete_runs(store, run_ids)
    say(f"Deleted {counted(len(run_ids), 'run')}.")


def tell(report: LoadReport) -> None:
    """Every refusal is listed, but a folder can hold any number of files that are no traces."""
    skipped = [problem for problem in report.problems if not problem.refused and problem.line is None]
    unlisted = set(skipped[_LISTED_NOTICES:])
    for problem in report.problems:
        if problem not in unlisted:
            say(str(problem))
    if unlisted:
        say(f"… and {counted(len(unlisted), 'more notice')} like these.")
    say(report.summary())


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        # A thread that refreshed the bar would keep the load from forking its workers.
        yield lambda share, name: bar.update(task, completed=share, description=inert(name[-50:]), refresh=True)
