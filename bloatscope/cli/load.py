"""`bloatscope load` and `bloatscope delete`."""

from __future__ import annotations

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.common import Db, count_progress, open_store, parse_pairs, say, show_progress
from bloatscope.text.wording import format_count
from ingest.errors import Problem, Refusal

if TYPE_CHECKING:
    from bloatscope.loading.loader import LoadReport
    from bloatscope.store import Store

commands = typer.Typer()
Quick = Annotated[bool, typer.Option("--quick", help="Leave the language pass for the app, or `analyse`, to finish.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Processes to use. Default: one a core, for a large job.")
]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on.")]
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
    tag: Annotated[list[str] | None, typer.Option(metavar="K=V", help="A tag for every run. `K=` removes it.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, where the log names none.")] = None,
    retrieval_tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A tool whose results are retrieved documents.")
    ] = None,
    redact: Annotated[bool, typer.Option("--redact", help="Mask API keys before anything is stored.")] = False,
    redact_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Mask whatever matches this, and API keys.")
    ] = None,
    run: Annotated[
        list[str] | None, typer.Option("--run", metavar="RUN", help="With no PATH: the stored run to give options to.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="With no PATH: the stored runs to give options to.")
    ] = None,
    quick: Quick = False,
    workers: Workers = None,
    cluster: Cluster = None,
    db: Db = None,
) -> None:
    """Load traces. Formats are recognised by content, and loading twice changes nothing.

    Options stay with their runs until you replace them. With no PATH, they are given to stored runs.
    """
    has_options = tools or tag or model or retrieval_tool or redact or redact_pattern
    if not (paths or labels or has_options):
        raise typer.BadParameter("name a file or a folder to load", param_hint="PATH")
    if (run or where) and (paths or not has_options):
        raise typer.BadParameter("--run and --where choose stored runs for options such as --tools, and take no PATH")
    if tag and not (paths or run or where):
        raise typer.BadParameter("say which runs to tag, with PATH, --run or --where", param_hint="--tag")
    from bloatscope.loading import loader
    from bloatscope.loading.pools import RARE_COLLECTION
    from bloatscope.store.demo import list_demo_runs
    from ingest.files import TraceFile
    from ingest.options import Options, read_tools_file

    options = Options(
        tools=read_tools_file(TraceFile.at(tools)) if tools else (),
        model=model,
        tags=parse_pairs(tag, "--tag"),
        retrieval_tools=tuple(name.strip() for names in retrieval_tool or () for name in names.split(",")),
        redact=redact,
        redact_patterns=tuple(redact_pattern or ()),
    )
    gc.set_threshold(RARE_COLLECTION)
    store, table = open_store(db, refresh=not paths), TraceFile.at(labels) if labels else None
    if has_options and not paths:
        from bloatscope.loading.editing import apply_options

        run_ids = _choose_runs(store, run, where) - set(() if run or where else list_demo_runs(store))
        with count_progress() as count:
            changed = apply_options(store, run_ids, options, count)
        say(f"Changed {changed:,} of {format_count(len(run_ids), 'stored run')}.")
        if not table:
            return
    with show_progress() as progress:
        report = loader.load(
            store, paths or [], options, progress, labels=table, workers=workers, cluster=cluster, quick=quick
        )
    tell(report)
    raise typer.Exit(int(report.refused))


@commands.command()
def delete(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN...]", help="Whole ids or names.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Every run with this outcome, model, format or tag.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every run.")] = False,
    db: Db = None,
) -> None:
    """Delete runs from the store, with their labels, dismissals and replays. Their files are not touched."""
    if [bool(runs), bool(where), everything].count(True) != 1:
        raise typer.BadParameter("give runs, or --where, or --all")
    from bloatscope.store import writes

    store = open_store(db, refresh=False)
    run_ids = _choose_runs(store, runs, where)
    if run_ids and not runs and sys.stdin.isatty():
        typer.confirm(f"Delete {format_count(len(run_ids), 'run')}?", abort=True, err=True)
    writes.delete_runs(store, run_ids)
    say(f"Deleted {format_count(len(run_ids), 'run')}.")


def tell(report: LoadReport) -> None:
    tell_problems(report.problems)
    say(report.summary())


def tell_problems(problems: list[Problem]) -> None:
    """Lists every refusal, but only some notices, since a folder can hold any number of files that are no traces."""
    skipped = [problem for problem in problems if not problem.refused and problem.line is None]
    unlisted = set(skipped[_LISTED_NOTICES:])
    for problem in problems:
        if problem not in unlisted:
            say(str(problem))
    if unlisted:
        say(f"… and {format_count(len(unlisted), 'more notice')} like these.")


def _choose_runs(store: Store, names: list[str] | None, where: list[str] | None) -> set[str]:
    """Names must be whole, since what is done to the runs cannot be undone. With neither, it chooses every run."""
    from bloatscope.store import reads

    run_ids = {reads.find_run(store, name, whole=True) for name in names} if names else set(reads.read_revisions(store))
    if where:
        from bloatscope.cohorts.grouping import find_runs_where

        run_ids &= find_runs_where(store, where, with_demo=True)
    if where and not run_ids:
        raise Refusal("No run fits --where.")
    return run_ids
