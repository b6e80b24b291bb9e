"""`bloatscope replay`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bloatscope.cli.common import AsJson, Db, RunName, inert, open_store, say
from bloatscope.text.wording import money
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.replay.trials import ReplayRunner

commands = typer.Typer()
_TRIMS = (
    "Repeat to combine: restore-instructions, drop-superseded, dedupe, project-fields, manifest, top-passages, "
    "drop-unused-tools, tool-search, isolate, working-state, summarize, sliding-window, mask-results, tool-budget."
)
_JUDGES = (
    "What makes a reply good: same-action, other-action, no-stale-value, contains:TEXT, avoids:TEXT, calls:TOOL, "
    "avoids-tool:TOOL, schema[:JSON], says-anything. Default: chosen from the call's findings."
)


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
    judge: Annotated[str | None, typer.Option(metavar="NAME[:TEXT]", help=_JUDGES)] = None,
    max_cost: Annotated[float, typer.Option(metavar="USD", min=0, help="Stop before spending more.")] = 5.0,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", min=1, help="Cap each reply.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.01, help="For each attempt.")] = 120,
    find_cause: Annotated[
        bool, typer.Option("--find-cause", help="Search for the blocks whose removal ends the bad reply.")
    ] = False,
    budget: Annotated[int, typer.Option(metavar="CALLS", min=20, help="For --find-cause.")] = 60,
    export: Annotated[
        Literal["json", "curl", "python"] | None, typer.Option(help="Print the trimmed request, and send nothing.")
    ] = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Send a call again, as recorded and trimmed, and compare the replies. Tools are never run."""
    import dataclasses

    from bloatscope.providers import endpoints
    from bloatscope.providers.sender import Sender
    from bloatscope.replay import cause, judges, summary, trials
    from bloatscope.replay.assembly import open_call
    from bloatscope.replay.export import export_request
    from bloatscope.replay.plan import Plan, Recipe
    from bloatscope.store import reads
    from bloatscope.trims import parse_trims
    from ingest.jsonio import dumps

    try:
        parse_trims(trim or ())
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal), param_hint="--trim") from None
    store = open_store(db)
    context = open_call(store, reads.read_analysis(store, reads.find_run(store, run)), call)
    if unsent := [position for position in without or () if not context.call.sends(position)]:
        raise Refusal(f"Call {call} has no block at position {unsent[0]}.")
    target = endpoints.connect_from_options(endpoint, model, context.call.model)
    target = target and dataclasses.replace(target, timeout=timeout, max_tokens=max_tokens)
    if (model or find_cause) and not (target or dry_run or export):
        raise Refusal(f"Nothing is connected that serves {model or context.call.model}. {endpoints.HOW_TO_CONNECT}")
    plan = Plan(context, Recipe(tuple(trim or ()), tuple(without or ())), target)
    rule = judges.make_judge(judge or judges.choose_judge(context, plan.recipe.trims), context)
    for warning in plan.warnings:
        say(f"Warning ({warning.kind}): {warning.detail}")

    if export:
        typer.echo(export_request(plan.trimmed, export))
        return

    trial = None
    if target and not dry_run:
        sender = Sender(target, context.ledger.prices, max_cost)
        if find_cause:
            rule, each = cause.choose_cause_judge(rule, context), plan.original.expected_cost
            runner = trials.ReplayRunner(plan, sender, rule.spelling, store, "cause")
            _run(
                runner, f"up to {budget} times", each and each * budget, lambda: cause.find_cause(runner, rule, budget)
            )
        else:
            runner = trials.ReplayRunner(plan, sender, rule.spelling, store)
            _run(runner, f"{repeat} × on each side", trials.replay_cost(plan, repeat), lambda: runner.replay(repeat))
        plan, trial = runner.plan, runner.trial
        say(f"Saved. In the app, open /replay?saved={trial.id}")
    elif not dry_run:
        say(f"No model is connected. {endpoints.HOW_TO_CONNECT}")
    typer.echo(
        dumps(summary.format_json(plan, trial, rule)) if as_json else inert(summary.format_text(plan, trial, rule))
    )
    if problems := summary.list_problems(trial) if trial else []:
        say("\n".join(f"Error: {problem}" for problem in problems))
        raise typer.Exit(1)


def _run(runner: ReplayRunner, how_often: str, cost: float | None, work: Callable[[], None]) -> None:
    from rich.console import Console
    from rich.live import Live

    def progress() -> str:
        return f"{runner.sender.finished} requests answered. Ctrl-C stops and keeps them."

    priced = "price unknown, so no cap applies" if cost is None else f"about {money(cost)}"
    say(f"Asking {runner.trial.endpoint} {how_often}: {priced}.")
    try:
        with Live(console=Console(stderr=True), get_renderable=progress, transient=True, redirect_stdout=False):
            work()
    except KeyboardInterrupt:
        runner.sender.cancel()
        runner.save()
