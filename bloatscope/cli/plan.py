"""`bloatscope plan`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.cohorts import Where
from bloatscope.cli.common import AsJson, Db, make_inert, open_store, parse_pairs, say, show_progress, write_file
from bloatscope.text.wording import format_count, quote_text
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.experiments.plan.report import AgentReport, PlanReport

commands = typer.Typer()
_VOLUME = "The volume of all these runs together. Default: that of the logs."
_AGENT = "Whose policy to save. Default: the agent that saves the most."


@commands.command()
def plan(
    where: Where = None,
    runs_per_month: Annotated[int | None, typer.Option(metavar="N", min=1, max=10**12, help=_VOLUME)] = None,
    save: Annotated[Path | None, typer.Option(metavar="POLICY.toml", help="Write the policy file.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help=_AGENT)] = None,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one page to pass on.")] = None,
    db: Db = None,
) -> None:
    """Find the changes that would make each agent cheaper. No model is asked."""
    parse_pairs(where, "--where")
    if as_json and html:
        raise typer.BadParameter("Choose --json or --html.")
    if agent and not save:
        raise typer.BadParameter("It chooses the policy that --save writes.", param_hint="--agent")
    if save and save.suffix.lower() != ".toml":
        raise typer.BadParameter("The name of a policy file ends in .toml.", param_hint="--save")
    import msgspec

    from bloatscope.experiments.plan.planning import choose_runs, read_plan, update_plan
    from bloatscope.experiments.plan.report import describe_plan, write_policy
    from bloatscope.views.report.plan import render_plan
    from ingest.jsonio import dumps

    store = open_store(db)
    found = read_plan(store, choose_runs(store, where or ()), where or ())
    with show_progress() as show:
        update_plan(store, found, found.stale, show or (lambda *_: None))
    report = describe_plan(found, runs_per_month)
    chosen = _find_agent(report, agent)
    if html:
        write_file(html, render_plan(report), store)
        say(f"Wrote {html}.")
    else:
        typer.echo(dumps(msgspec.to_builtins(report)) if as_json else make_inert("\n".join(_list_lines(report))))
    if save:
        write_file(save, write_policy(chosen), store)
        others = " For another agent's, add --agent NAME." * (len(report.agents) > 1 and not agent)
        say(f"Wrote {save}, with {format_count(len(chosen.policy), 'trim')} for {chosen.name}.{others}")


def _find_agent(report: PlanReport, name: str | None) -> AgentReport:
    for agent in report.agents:
        if name is None or agent.name.casefold() == name.strip().casefold():
            return agent
    names = "; ".join(agent.name for agent in report.agents)
    raise Refusal(f"The plan has no agent called {quote_text(name or '')}. It has: {names}.")


def _list_lines(report: PlanReport) -> Iterator[str]:
    from bloatscope.experiments.plan.report import LIMIT

    several = len(report.agents) > 1
    yield report.headline
    yield report.scope + " These are the demo's invented runs." * report.demo
    for agent in report.agents:
        if several:
            yield f"\n{agent.name}, {format_count(agent.runs, 'run')}\n  {agent.verdict}"
        for rank, change in enumerate(agent.changes, 1):
            figures = filter(None, (change.saving.describe_share(), change.saving.describe_dollars()))
            yield f"\n  {rank}. {change.title}: {', '.join(figures)}\n     {change.does}\n     Risk: {change.risk}"
            yield from (f"     Trim: {trim}" for trim in change.trims)
            if change.in_agent:
                yield from (f"     Or in the agent: {change.in_agent}", *(f"       {line}" for line in change.lists))
        if agent.changes or not several:
            yield ""
        yield from (f"  Also look at: {lead}" for lead in agent.leads)
        yield from (f"  {note}" for note in agent.notes)
    if any(agent.policy for agent in report.agents):
        yield f"\n{LIMIT}\nTo apply a plan, add --save policy.toml, and then do one of these:"
        yield '  request = bloatscope.trim(request, "policy.toml")'
        yield "  bloatscope proxy --upstream URL --trim policy.toml --share 0.5"
