"""`bloatscope sql`."""

from __future__ import annotations

import re
from typing import Annotated

import typer

from bloatscope.cli.common import AsJson, Db, make_inert, open_store, print_table

commands = typer.Typer()


@commands.command()
def sql(
    query: Annotated[str, typer.Argument(help="One read-only query.")],
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    db: Db = None,
) -> None:
    """Query the views runs, calls, findings, facts and tools."""
    import msgspec

    from bloatscope.store.adhoc import run_query
    from bloatscope.text.spreadsheet import to_csv

    if as_json and as_csv:
        raise typer.BadParameter("choose --json or --csv, not both")
    columns, rows = run_query(open_store(db), query)
    if as_json:
        encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=str)
        text = encoder.encode([dict(zip(columns, row, strict=True)) for row in rows]).decode()
        # JSON allows these controls as they are, but a terminal obeys them.
        typer.echo(re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text).encode())
    elif as_csv:
        # Line ends stay, since they are CSV's own.
        typer.echo("\r\n".join(map(make_inert, to_csv(columns, rows, masked=False).split("\r\n"))), nl=False)
    else:
        print_table(columns, rows)
