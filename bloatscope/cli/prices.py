"""`bloatscope price`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from bloatscope.cli.common import AsJson, Db, open_store, print_table, say
from bloatscope.tokens.prices import LARGEST_FIGURE

commands = typer.Typer()


def _check_price(price: float | None) -> float | None:
    if price is not None and not 0 <= price <= LARGEST_FIGURE:
        raise typer.BadParameter(f"{price:g} is not a price")
    return price


def _build_price_option(name: str, what: str) -> Any:
    return typer.Option(name, metavar="USD", callback=_check_price, help=f"Dollars for a million {what} tokens.")


@commands.command()
def price(
    model: Annotated[str | None, typer.Argument(help="As the log names it. Default: every stored model.")] = None,
    input_price: Annotated[float | None, _build_price_option("--input", "input")] = None,
    cached: Annotated[float | None, _build_price_option("--cached", "cached input")] = None,
    output: Annotated[float | None, _build_price_option("--output", "output")] = None,
    window: Annotated[
        int | None, typer.Option(min=1, max=LARGEST_FIGURE, metavar="TOKENS", help="The context window.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget your own figures for the model.")] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Show the prices and context windows in use, or set a model's and price its stored runs again."""
    from bloatscope.loading.repricing import list_prices, set_price
    from bloatscope.text.wording import format_count
    from ingest.jsonio import dumps

    figures = {"input": input_price, "cached": cached, "output": output, "window": window}
    setting = reset or any(figure is not None for figure in figures.values())
    if setting and not (model and model.strip()):
        raise typer.BadParameter("name the model that these figures are for", param_hint="MODEL")
    store = open_store(db)
    if model and setting:
        say(f"Saved. The figures of {format_count(set_price(store, model, figures, reset=reset), 'run')} changed.")
    rows = list_prices(store, model)
    if as_json:
        typer.echo(dumps(rows))
    elif rows:
        columns = ("model", "calls", "input $/M", "cached $/M", "output $/M", "window", "set by you")
        print_table(columns, [list(map(_format_cell, row.values())) for row in rows])
    if not rows:
        say("No models yet. Load some runs, or name a model.")
    elif setting and not rows[0]["calls"]:
        say("No stored call names this model; `bloatscope price` lists the names.")
    if any(row["input"] is None or row["window"] is None for row in rows):
        say("Set what is unknown with: bloatscope price MODEL --input USD --output USD --window TOKENS")


def _format_cell(cell: object) -> object:
    if isinstance(cell, list):
        return ", ".join(cell)
    return "unknown" if cell is None else f"{cell:,.12g}" if isinstance(cell, int | float) else cell
