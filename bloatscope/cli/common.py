"""Options and output that commands share. Data goes to stdout, everything else to stderr."""

from __future__ import annotations

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.text.wording import format_count
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.store import Store
    from bloatscope.views.report.text import ReportLine

Db = Annotated[
    Path | None,
    typer.Option("--db", metavar="FILE", help="The store. Default: $BLOATSCOPE_DB, else your data folder."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id or name, or a unique prefix of either.")]
_WIDEST = 110
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def open_store(db: Path | None, *, refresh: bool = True) -> Store:
    """Opens the store. With `refresh`, runs that an upgrade or an interruption left outdated are analysed first."""
    from bloatscope.store import Store, states

    store = Store(db)
    if refresh and store.path.exists() and (due := states.list_due(store, language=False)):
        from bloatscope.loading.refreshing import refresh_runs

        say(f"Bringing {format_count(len(due), 'stored run')} up to date.")
        with count_progress() as progress:
            refresh_runs(store, due, progress)
    return store


@contextmanager
def show_progress() -> Iterator[Callable[[float, str], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        # A thread that refreshed the bar would keep the load from forking its workers.
        yield lambda share, name: bar.update(task, completed=share, description=make_inert(name[-50:]), refresh=True)


@contextmanager
def count_progress() -> Iterator[Callable[[int, int], None] | None]:
    with show_progress() as show:
        yield show and (lambda done, total: show(done / total, ""))


def parse_pairs(values: Iterable[str] | None, flag: str) -> dict[str, str]:
    """Parses repeated K=V options. Of two with one key, the later holds."""
    found = {}
    for value in values or ():
        key, equals, rest = value.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{value!r} is not K=V", param_hint=flag)
        found[key.strip()] = rest.strip()
    return found


def make_inert(text: str) -> str:
    """Replaces the characters that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def write_file(path: Path, text: str, store: Store) -> None:
    if path.resolve() == store.path:
        raise Refusal(f"{path} is the store. Name another file.")
    try:
        path.write_text(text, "utf-8", "replace")
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}.") from error


def say(message: str) -> None:
    typer.echo(make_inert(message), err=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(Text(make_inert(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else make_inert(str(cell))) for cell in row))
    console = Console()
    # In a pipe, a wrapped line would cut values in two.
    (console if console.is_terminal else Console(width=1_000_000)).print(table)


def print_json(value: object) -> None:
    import json

    import msgspec

    # As ASCII, no character of a trace can steer a terminal.
    typer.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def print_lines(lines: Iterable[ReportLine]) -> None:
    from rich.console import Console
    from rich.text import Text

    console, width = Console(soft_wrap=True), min(_WIDEST, shutil.get_terminal_size().columns)
    for line in lines:
        margin, text = " " * line.indent, make_inert(line.text).replace("\n", " ")
        wraps = line.wraps and sys.stdout.isatty()
        shown = textwrap.fill(text, width, initial_indent=margin, subsequent_indent=margin) if wraps else margin + text
        console.print(Text(shown, line.style))
