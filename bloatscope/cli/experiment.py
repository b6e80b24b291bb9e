"""`bloatscope experiment`."""

from __future__ import annotations

from typing import Annotated

import typer

from bloatscope.cli.cohorts import Where
from bloatscope.cli.common import Db, open_store, pairs, print_table

commands = typer.Typer()


@commands.command()
def experiment(
    trim: Annotated[list[str] | None, typer.Option(metavar="NAME[:K=V,...]", help="Each is tried alone.")] = None,
    where: Where = None,
    runs: Annotated[int, typer.Option(metavar="N", min=1, help="Runs in the sample.")] = 25,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another seed draws another sample.")] = 1,
    db: Db = None,
) -> None:
    """Try trims on many runs: what each saves, and how often it removes something needed."""
    pairs(where, "--where")
    from bloatscope.cohorts.population import Population
    from bloatscope.experiments import sets
    from bloatscope.experiments.design import Design, spelled
    from bloatscope.experiments.survey import survey

    store = open_store(db)
    design = Design(spelled(trim or ()), where=tuple(where or ()), runs=runs, seed=seed)
    found = survey(store, sets.chosen(Population(store), design), design.arms)
    rows = [
        [one.trim, f"{one.tokens.estimate:.1%}", one.cost and f"{one.cost.estimate:.1%}", f"{one.risk:.1%}"]
        for one in found.savings
    ]
    print_table(["Trim", "Tokens saved", "Cost saved", "Calls with a guard warning"], rows)
