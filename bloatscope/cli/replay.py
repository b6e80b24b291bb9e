"""`bloatscope replay`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.common import AsJson, Db, RunName, inert, open_store, say
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.replay.trials import Bench

commands = typer.Typer()
_TRIMS = "Shorten the second side; repeat to combine."


@commands.command()
def replay(
    run: RunName,
    call: Annotated[int, typer.Option(metavar="N", min=1, help="The call, from 1.")],
    trim: Annotated[list[str] | None, typer.Option(metavar="NAME[:K=V,...]", help=_TRIMS)] = None,
    without: Annotated[list[int] | None, typer.Option(metavar="POSITION", help="Switch a block off.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show both sides and send nothing.")] = False,
    repeat: Annotated[int, typer.Option(metavar="K", min=1, max=1000, help="Replies for each side.")] = 5,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the recorded model.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME[:TEXT]", help="What makes a reply good.")] = None,
    max_cost: Annotated[float, typer.Option(metavar="USD", min=0, help="Stop before spending more.")] = 5.0,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", min=1, help="Cap each reply.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.01, help="For each attempt.")] = 120,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Send a call again, as recorded and trimmed, and compare the replies. Tools are never run."""
    import dataclasses

    from bloatscope.replay import endpoints, judges, summary, trials
    from bloatscope.replay.batch import Sender
    from bloatscope.replay.plan import Plan, Recipe
    from bloatscope.replay.scene import Scene
    from bloatscope.replay.trims import parse_trims
    from bloatscope.store import reads
    from bloatscope.wording import money
    from ingest.jsonio import dumps

    try:
        parse_trims(trim or ())
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal), param_hint="--trim") from None
    store = open_store(db)
    scene = Scene.in_store(store, reads.read_analysis(store, reads.find_run(store, run)), call)
    if unsent := [position for position in without or () if not scene.call.sends(position)]:
        raise Refusal(f"Call {call} has no block at position {unsent[0]}.")
    target = endpoints.from_options(endpoint, model, scene.call.model)
    target = target and dataclasses.replace(target, timeout=timeout, max_tokens=max_tokens)
    if model and not target and not dry_run:
        raise Refusal(f"Nothing is connected that serves {model}. {endpoints.HOW_TO_CONNECT}")
    plan = Plan(scene, Recipe(tuple(trim or ()), tuple(without or ())), target)
    rule = judges.make_judge(judge or judges.default_judge(scene, plan.recipe.trims), scene)
    for warning in plan.warnings:
        say(f"Warning ({warning.kind}): {warning.detail}")

    trial = None
    if target and not dry_run:
        cost = trials.replay_cost(plan, repeat)
        priced = "price unknown, so no cap applies" if cost is None else f"about {money(cost)}"
        say(f"Asking {target.label} {repeat} × on each side: {priced}.")
        bench = trials.Bench(plan, Sender(target, scene.ledger.prices, max_cost), rule.spelling, store)
        _run(bench, repeat)
        plan, trial = bench.plan, bench.trial
        say(f"Saved. In the app, open /replay?saved={trial.id}")
    elif not dry_run:
        say(f"No model is connected. {endpoints.HOW_TO_CONNECT}")
    typer.echo(dumps(summary.as_json(plan, trial, rule)) if as_json else inert(summary.as_text(plan, trial, rule)))
    if problems := summary.problems(trial) if trial else []:
        say("\n".join(f"Error: {problem}" for problem in problems))
        raise typer.Exit(1)


def _run(bench: Bench, repeat: int) -> None:
    from rich.console import Console
    from rich.live import Live

    def progress() -> str:
        return f"{bench.sender.finished} requests answered. Ctrl-C stops and keeps them."

    try:
        with Live(console=Console(stderr=True), get_renderable=progress, transient=True, redirect_stdout=False):
            bench.replay(repeat)
    except KeyboardInterrupt:
        bench.sender.cancel()
        bench.save()
