"""All that is said of two runs. The page and the command both show this, and `--json` prints it."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from bloatscope.store.demo import is_demo
from bloatscope.store.gate import Row
from bloatscope.text.wording import format_count, format_list, format_money
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from bloatscope.views.diff.partings import Parting, find_partings
from bloatscope.views.diff.setup import SetupDiff, SetupKind, compare_setups
from bloatscope.views.diff.steps import StepPair, align_steps
from ingest.model import Kind

_PARTING_LEADS = {"tools": "Their tool calls first differ", "changes": "They first change different things"}


class ComparedRun(Struct, frozen=True):
    run_id: str
    name: str
    title: str
    model: str | None
    outcome: str | None
    failed_checks: tuple[str, ...]
    demo: bool
    calls: int
    input_tokens: int
    peak_tokens: int
    estimated: bool
    cost_usd: float | None
    tokens_by_source: dict[Source, int]
    """Over all calls."""
    tool_calls: dict[str, int]
    tool_errors: dict[str, int]

    @property
    def figures(self) -> str:
        about = "an estimated " if self.estimated else ""
        cost = "" if self.cost_usd is None else f" and cost {format_money(self.cost_usd)}"
        return f"{format_count(self.calls, 'call')} sent {about}{self.input_tokens:,} tokens{cost}."


class RunDiff(Struct, frozen=True):
    a: ComparedRun
    b: ComparedRun
    partings: list[Parting]
    tools_only_in_a: list[str]
    tools_only_in_b: list[str]
    setup: SetupDiff
    steps: list[StepPair]

    @property
    def sides(self) -> dict[str, ComparedRun]:
        return {"A": self.a, "B": self.b}

    @property
    def sources(self) -> list[Source]:
        return [source for source in Source if self.a.tokens_by_source[source] or self.b.tokens_by_source[source]]


def compare_runs(a: Ledger, b: Ledger, summaries: tuple[Row, Row]) -> RunDiff:
    """`summaries` are the runs' rows of the `runs` view, which hold the user's own labels."""
    one, other = map(_describe_run, (a, b), summaries)
    steps = align_steps(a, b)
    only = ([tool for tool in x.tool_calls if tool not in y.tool_calls] for x, y in ((one, other), (other, one)))
    return RunDiff(one, other, find_partings(steps), next(only), next(only), compare_setups(a.run, b.run), steps)


def introduce_parting(diff: RunDiff, parting: Parting) -> str:
    lead = "They first part" if parting == diff.partings[0] else _PARTING_LEADS[parting.about]
    return f"{lead} at step {parting.step:,}"


def summarise(diff: RunDiff) -> list[str]:
    """Say in a sentence each how the tools and the setups differ."""
    said = [] if diff.partings else ["They take the same steps." if diff.steps else "Neither log holds a message."]
    only = {"A": diff.tools_only_in_a, "B": diff.tools_only_in_b}
    said += [f"Only {side} uses {format_list(tools)}." for side, tools in only.items() if tools]
    changed = {kind: [change.name for change in diff.setup.changes if change.kind is kind] for kind in SetupKind}
    parts = ["instructions"] * bool(changed[SetupKind.INSTRUCTIONS])
    parts += [format_count(len(changed[SetupKind.SCHEMA]), "schema")] * bool(changed[SetupKind.SCHEMA])
    parts += changed[SetupKind.SETTING]
    recorded = ", as far as it is recorded" * bool(diff.setup.unknown)
    return [*said, f"The setups differ: {format_list(parts, 5)}." if parts else f"The setup is the same{recorded}."]


def _describe_run(ledger: Ledger, summary: Row) -> ComparedRun:
    run = ledger.run
    return ComparedRun(
        run_id=run.id,
        name=run.name,
        title=summary["title"] or run.name,
        model=summary["model"],
        outcome=summary["outcome"],
        failed_checks=run.failed_checks,
        demo=is_demo(summary["tags"]),
        calls=len(run.calls),
        input_tokens=sum(count.input for count in ledger.counts),
        peak_tokens=max((count.input for count in ledger.counts), default=0),
        estimated=summary["estimated"],
        cost_usd=summary["cost_usd"],
        tokens_by_source={source: sum(count.by_source[source] for count in ledger.counts) for source in Source},
        tool_calls=dict(Counter(block.name or "tool" for block in run.blocks if block.kind is Kind.TOOL_CALL)),
        tool_errors=dict(Counter(tool for at in sorted(ledger.failed) if (tool := ledger.tool(at)))),
    )
