"""`bloatscope compare`."""

from __future__ import annotations

from typing import Annotated

import typer

from bloatscope.cli.common import AsJson, Db, make_inert, open_store, parse_pairs, print_table, say
from ingest.errors import Refusal

commands = typer.Typer()
Where = Annotated[list[str] | None, typer.Option(metavar="K=V", help="Only runs with this outcome, model or tag.")]
SavedCohort = Annotated[str | None, typer.Option("--cohort", metavar="NAME", help="Start from a saved cohort.")]
_BY = "outcome (the default), model, format, file, a tag, score:CUT, date:DAY or finding:KIND."


@commands.command()
def compare(
    by: Annotated[str | None, typer.Option(metavar="FIELD", help=_BY)] = None,
    where: Where = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A group to compare. The first is the reference.")
    ] = None,
    within: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Compare only runs that are alike in this.")
    ] = None,
    unpaired: Annotated[bool, typer.Option("--unpaired", help="Do not pair runs of the same task.")] = False,
    cohort: SavedCohort = None,
    save: Annotated[str | None, typer.Option(metavar="NAME", help="Save this cohort under a name.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    db: Db = None,
) -> None:
    """Compare groups of runs in every measure, with effect sizes and verdicts."""
    parse_pairs(where, "--where")
    from bloatscope.cohorts import comparison, grouping, mix, sentences, tables
    from bloatscope.cohorts.population import Population
    from bloatscope.cohorts.selection import CohortSelection, read_cohort, save_cohort
    from ingest.jsonio import dumps

    store = open_store(db)
    start = read_cohort(store, cohort) if cohort else CohortSelection()
    groups = tuple(group or (() if by else start.groups))
    filters, alike_in = (*start.where, *(where or ())), tuple(within or start.within)
    wanted = CohortSelection(by or start.by, groups, filters, alike_in, start.paired and not unpaired)
    chosen = grouping.select(Population(store), wanted)
    if reason := sentences.explain_no_comparison(chosen):
        raise Refusal(reason)
    if save is not None:
        save_cohort(store, save, chosen.selection)
    differences = comparison.compare(chosen)
    leading = sentences.pick_leading(differences)
    for note in sentences.write_notes(chosen):
        say(note)
    for imbalance in mix.find_imbalances(chosen, leading):
        advice = f" To compare like with like, add --within {imbalance.field}." if imbalance.comparable else ""
        say(f"Warning: {imbalance.sentence}{advice}")
    if as_json:
        typer.echo(dumps([one.record() for one in differences]))
    elif as_csv:
        typer.echo(make_inert(tables.export_differences(differences).replace("\r\n", "\n")), nl=False)
    else:
        for one in (opening := sentences.pick_opening(differences)):
            typer.echo(make_inert(sentences.state_finding(one)))
        nearest = None if opening else sentences.find_nearest(differences)
        closing = sentences.ASSOCIATION if leading else sentences.describe_nearest(nearest) if nearest else ""
        typer.echo(make_inert(f"{sentences.summarise(chosen, differences)} {closing}".rstrip() + "\n"))
        print_table(*tables.tabulate_differences(chosen, differences))
