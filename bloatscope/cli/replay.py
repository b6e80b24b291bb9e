"""`bloatscope replay`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from bloatscope.cli.common import AsJson, Db, RunName, make_inert, open_store, parse_pairs, say
from bloatscope.cli.sending import MaxCost, Steps, Timeout, blame_option, wait_for
from ingest.errors import Refusal

commands = typer.Typer()
_TRIMS = "A trim, such as auto, drop-superseded or mask-results:keep=3, or a policy file. Repeat it to combine them."
_RESULT = "With --steps: what a tool returns when the recording cannot answer a call to it."
_JUDGES = (
    "What makes a reply good: same-action, other-action, no-stale-value, contains:TEXT, avoids:TEXT, calls:TOOL, "
    "avoids-tool:TOOL, schema[:JSON], says-anything, model:QUESTION. Default: chosen from the call's findings."
)


@commands.command()
def replay(
    run: RunName,
    call: Annotated[int, typer.Option(metavar="N", min=1, help="The call, from 1.")],
    trim: Annotated[list[str] | None, typer.Option(metavar="NAME[:K=V,...]", help=_TRIMS)] = None,
    without: Annotated[list[int] | None, typer.Option(metavar="POSITION", help="Switch a block off.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show both sides and send nothing.")] = False,
    steps: Steps = "1",
    result: Annotated[list[str] | None, typer.Option(metavar="TOOL=TEXT", help=_RESULT)] = None,
    repeat: Annotated[int, typer.Option(metavar="K", min=1, max=1000, help="Replies for each side.")] = 5,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the recorded model.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME[:TEXT]", help=_JUDGES)] = None,
    max_cost: MaxCost = 5.0,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", min=1, help="Cap each reply.")] = None,
    timeout: Timeout = 120,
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
    from bloatscope.replay import assembly, summary
    from bloatscope.replay.export import export_request
    from bloatscope.replay.plan import Recipe
    from bloatscope.store import reads
    from bloatscope.trims.policy import read_policy
    from ingest.jsonio import dumps

    with blame_option("--trim"):
        trims = tuple(str(one) for policy in trim or () for one in read_policy(policy))
    with blame_option("--steps"):
        length = assembly.parse_steps(steps)
    typed = parse_pairs(result, "--result")
    if (find_cause and length != 1) or (typed and length == 1):
        raise typer.BadParameter("--result needs --steps, and --find-cause takes none", param_hint="--steps")
    store = open_store(db)
    context = assembly.open_call(store, reads.read_analysis(store, reads.find_run(store, run)), call)
    if unsent := [position for position in without or () if not context.call.sends(position)]:
        raise Refusal(f"Call {call} has no block at position {unsent[0]}.")
    target = endpoints.connect_from_options(endpoint, model, context.call.model)
    target = target and dataclasses.replace(target, timeout=timeout, max_tokens=max_tokens)
    if (model or find_cause) and not (target or dry_run or export):
        raise Refusal(f"Nothing is connected that serves {model or context.call.model}. {endpoints.HOW_TO_CONNECT}")
    chosen = assembly.Replay(store, context, Recipe(trims, tuple(without or ())), judge, length)
    plan, rule, trial = chosen.make_plan(target), chosen.make_judge(), None
    for warning in plan.warnings:
        say(f"Warning ({warning.kind}): {warning.detail}")
    if export:
        typer.echo(export_request(plan.trimmed, export))
        return

    if target:
        task = chosen.prepare_search(target, budget) if find_cause else chosen.prepare_replay(plan, repeat, typed)
        say(task.make_sender(max_cost).describe_forecast(task.expected))
        if not dry_run:
            runner, job = task.start(max_cost)
            wait_for(job)
            plan, trial, rule = runner.plan, runner.trial, runner.make_judge()
            say(f"Saved. In the app, open /replay?saved={trial.id}")
    elif not dry_run:
        say(f"No model is connected. {endpoints.HOW_TO_CONNECT}")
    for warning in summary.list_late_warnings(trial):
        say(f"Warning ({warning.kind}): {warning.detail}")
    if as_json:
        typer.echo(dumps(summary.format_json(plan, trial, rule)))
    else:
        typer.echo(make_inert(summary.format_text(plan, trial, rule)))
    if problems := summary.list_problems(trial) if trial else []:
        say("\n".join(f"Error: {problem}" for problem in problems))
        raise typer.Exit(1)
