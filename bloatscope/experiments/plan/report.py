"""Puts a plan into dollars and words. The terminal, the JSON, the first page and the exported page all show this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from bloatscope.analysis.findings import KINDS
from bloatscope.experiments.plan.agents import AgentProfile
from bloatscope.experiments.plan.levers import FIELDS, LEVERS, MOST_RISK, TOOLS
from bloatscope.experiments.plan.planning import SavingsPlan
from bloatscope.experiments.plan.records import PlanStep, Range, SearchResult
from bloatscope.experiments.plan.usage import FieldList
from bloatscope.text.wording import format_count, format_list, format_money, format_percent
from bloatscope.trims.policy import format_policy

LIMIT = (
    "Savings are estimates, worked out on recorded replies. They do not show that the model does as well on the "
    "trimmed input, so test that before you ship."
)
_LEAST_RISE = 0.01


class Amount(Struct, frozen=True):
    """A saving. The dollars are None where the price, or the volume, is unknown."""

    share: Range
    """Of the input's cost."""
    recorded_usd: Range | None
    """Over the runs in the store."""
    monthly_usd: Range | None
    per_1000_runs_usd: Range | None

    def describe_share(self) -> str:
        low, high = format_share(self.share.low), format_share(self.share.high)
        return f"{format_share(self.share.estimate)} ({low} to {high})"

    def describe_dollars(self) -> str:
        dollars, unit = (
            (self.monthly_usd, "a month") if self.monthly_usd else (self.per_1000_runs_usd, "per 1,000 runs")
        )
        return _describe_dollars(dollars, unit) if dollars else ""


class Change(Struct, frozen=True):
    title: str
    does: str
    trims: list[str]
    saving: Amount
    search_estimate: float | None
    calls_at_risk: float
    risk: str
    in_agent: str
    """How to make the change with no trim. It is empty if there is no such way."""
    lists: list[str]
    """The tools to remove, or each tool's fields."""


class AgentReport(Struct, frozen=True):
    name: str
    runs: int
    verdict: str
    pending: bool = False
    runs_per_month: float | None = None
    input_usd: float | None = None
    saving: Amount | None = None
    search_estimate: float | None = None
    calls_at_risk: float = 0.0
    policy: list[str] = []
    changes: list[Change] = []
    """The largest saving comes first. They add up to `saving`."""
    leads: list[str] = []
    """What may save money too, and is not counted."""
    notes: list[str] = []
    """How it was checked, and what was turned down."""
    used_fields: list[FieldList] = []
    searched_runs: int = 0
    checked_runs: list[str] = []


class PlanReport(Struct, frozen=True):
    headline: str
    scope: str
    demo: bool
    recorded_usd: Range | None
    monthly_usd: Range | None
    agents: list[AgentReport]
    """Those that can save the most come first."""


def describe_plan(plan: SavingsPlan, runs_per_month: float | None = None) -> PlanReport:
    """`runs_per_month` is for all the runs together, and is shared among the agents as their runs are."""
    agents = []
    for agent in plan.agents:
        volume = runs_per_month * agent.runs / plan.run_count if runs_per_month else agent.runs_per_month
        if search := plan.searches.get(agent.anchor):
            agents.append(_describe_agent(agent, search.result, volume, given=bool(runs_per_month)))
        else:
            agents.append(AgentReport(agent.name, agent.runs, "Not worked out yet.", pending=True))
    agents.sort(key=_rank)
    priced = [agent.saving for agent in agents if agent.saving and agent.saving.recorded_usd]
    recorded, monthly = _add(one.recorded_usd for one in priced), _add(one.monthly_usd for one in priced)
    scope = f"{format_count(plan.run_count, 'run')} of {format_count(plan.agent_count, 'agent')}"
    scope += f", with {format_list(list(plan.where))}." if plan.where else "."
    if plan.agent_count > len(agents):
        scope += f" The plan covers the {len(agents)} costliest."
    if runs_per_month:
        scope += f" Dollars are for {runs_per_month:,.0f} runs a month in all."
    return PlanReport(_write_headline(agents, recorded, monthly), scope, plan.invented, recorded, monthly, agents)


def write_policy(agent: AgentReport) -> str:
    """Write an agent's policy file. With nothing worth doing, it lists no trim."""
    name = "".join(filter(str.isprintable, agent.name))
    return f"# Bloatscope's plan for {name}.\n# {agent.verdict}\n{format_policy(agent.policy)}"


def format_share(share: float) -> str:
    return f"{share:.1%}" if abs(share) < 0.0995 else f"{share:.0%}"


def _rank(agent: AgentReport) -> tuple[float, float]:
    if not (saving := agent.saving):
        return 1, agent.pending
    return -saving.recorded_usd.estimate if saving.recorded_usd else 0, -saving.share.estimate


def _add(ranges: Iterable[Range | None]) -> Range | None:
    """Add the ends too, since the same error of counting can be in each. The sum is unknown if any part is."""
    given = list(ranges)
    if not given or len(known := [one for one in given if one]) < len(given):
        return None
    return Range(*(sum(ends) for ends in zip(*((one.estimate, one.low, one.high) for one in known), strict=True)))


def _describe_dollars(dollars: Range, unit: str) -> str:
    places = 0 if dollars.estimate >= 20 else 2 if dollars.estimate >= 0.05 else 4
    estimate, low, high = (f"${amount:,.{places}f}" for amount in (dollars.estimate, dollars.low, dollars.high))
    return f"{estimate} {unit} ({low} to {high})"


def _write_headline(agents: Sequence[AgentReport], recorded: Range | None, monthly: Range | None) -> str:
    saving = [agent for agent in agents if agent.saving]
    if len(agents) == 1:
        return agents[0].verdict
    if not saving:
        is_open = any(agent.pending for agent in agents)
        return "Not worked out yet." if is_open else "Nothing is worth doing: no change is sure to save money."
    opening = f"{len(saving)} of {format_count(len(agents), 'agent')} can cost less"
    if not recorded:
        return f"{opening}."
    spent = sum(agent.input_usd or 0 for agent in saving)
    dollars = _describe_dollars(monthly, "a month") if monthly else _describe_dollars(recorded, "on these runs")
    return f"{opening}: about {dollars}, or {format_share(recorded.estimate / spent)} of what their input costs."


def _describe_agent(agent: AgentProfile, result: SearchResult, volume: float | None, *, given: bool) -> AgentReport:
    spent = agent.cost and agent.cost * result.input_share

    def price(share: Range) -> Amount:
        def scale(runs: float | None) -> Range | None:
            return share.scale(spent * runs / agent.runs) if spent and runs else None

        return Amount(share, scale(agent.runs), scale(volume), scale(1000))

    saving = price(result.total.saving) if result.total else None
    steps = sorted(result.steps, key=lambda step: -step.gain.saving.estimate)
    return AgentReport(
        name=agent.name,
        runs=agent.runs,
        verdict=_write_verdict(result, saving, volume, given=given),
        runs_per_month=volume,
        input_usd=spent,
        saving=saving,
        search_estimate=result.expected,
        calls_at_risk=result.total.risk if result.total else 0.0,
        policy=result.policy,
        changes=[_describe_change(step, price(step.gain.saving), result) for step in steps],
        leads=list(_list_leads(result)),
        notes=list(_list_notes(agent, result)) if result.checked else [],
        used_fields=result.fields,
        searched_runs=result.searched,
        checked_runs=result.checked,
    )


def _write_verdict(result: SearchResult, saving: Amount | None, volume: float | None, *, given: bool) -> str:
    if not result.checked:
        return "Nothing can be worked out: these runs' logs hold no inputs to trim."
    if not saving and result.unproven:
        return "Nothing is sure to save money yet. Load more runs to tell."
    if not saving:
        return "Nothing is worth doing: no change that was tried saves enough for its risk."
    sentence = f"{format_count(len(result.steps), 'change')} would cut the input's cost by {saving.describe_share()}"
    sentence += f": about {dollars}" if (dollars := saving.describe_dollars()) else ""
    if saving.monthly_usd and volume:
        runs = f"{volume:,.0f}" if volume >= 10 else f"{volume:.2g}"
        sentence += f" at {'' if given else 'the observed '}{runs} runs a month"
    return f"{sentence}."


def _describe_change(step: PlanStep, saving: Amount, result: SearchResult) -> Change:
    lever, risk, lists = LEVERS[step.lever], _describe_risk(step.gain.risk), []
    if step.lever == TOOLS and (tools := result.tools):
        lists = [", ".join(tools.names)]
        risk = f"In {format_count(tools.runs, 'run')}, none called {format_list(tools.names).replace(' and ', ' or ')}."
        if tools.sole_callers:
            risk += f" {format_count(tools.sole_callers, 'run')} needed a tool that no other run did."
    elif step.lever == FIELDS:
        lists = [_describe_fields(one) for one in result.fields]
    return Change(
        title=lever.title,
        does=lever.does,
        trims=list(step.trims),
        saving=saving,
        search_estimate=step.expected,
        calls_at_risk=step.gain.risk,
        risk=f"{risk} {lever.caveat}",
        in_agent=lever.in_agent,
        lists=lists,
    )


def _describe_fields(fields: FieldList) -> str:
    dropped = f" Drop {', '.join(fields.dropped)}." if fields.dropped else ""
    return f"{fields.tool}: keep {', '.join(fields.kept)}.{dropped}"


def _describe_risk(share: float) -> str:
    if not share:
        return "No call is at risk."
    return f"{format_percent(share)} of calls would lose something that the agent used, so test it with a model."


def _list_leads(result: SearchResult) -> Iterator[str]:
    if result.if_uncached:
        yield (
            "The log does not show whether Claude's prompt cache is on. If it is off, the trim cache-markers would "
            f"save about {format_share(result.if_uncached)} of the input's cost."
        )
    for step in result.unproven:
        yield (
            f"{LEVERS[step.lever].title} ({', '.join(_abbreviate(step))}) saved "
            f"{format_share(step.gain.saving.estimate)} on "
            f"{format_count(len(result.checked), 'run')}, too few to rely on."
        )
    for lead in result.leads:
        info = KINDS[lead.kind]
        yield f"{info.title}: {format_money(lead.cost)} in {format_count(lead.runs, 'run')}. {info.advice}"


def _abbreviate(step: PlanStep) -> list[str]:
    """Leave out the lists that were learned from the runs."""
    return list(step.trims) if LEVERS[step.lever].settings else [step.trims[0].partition(":")[0]]


def _list_notes(agent: AgentProfile, result: SearchResult) -> Iterator[str]:
    checked = f"{format_count(len(result.checked), 'run')} ({format_count(result.calls, 'call')})"
    if not result.searched:
        yield f"There are too few runs to search, so only the parts of the trim auto were checked, on {checked}."
    else:
        note = (
            f"The search used {format_count(result.searched, 'run')}. The figures are from "
            f"{checked} that it did not see."
        )
        yield note + (f" The search itself expected {format_share(result.expected)}." if result.expected else "")
    if not agent.cost:
        yield "The model has no known price, so a cached token is taken to cost a tenth. Set a price to see dollars."
    if result.unlogged:
        yield (
            "Some logs have no cache counts. The figures assume that the cache worked, which gives fewer dollars, and "
            "each change also saves if it did not."
        )
    if result.incomplete:
        yield f"The logs lack part of the input of {format_count(result.incomplete, 'call')}, which counts as kept."
    small = []
    for step in result.rejected:
        title, gain = LEVERS[step.lever].title, step.gain
        if gain.saving.estimate <= -_LEAST_RISE:
            yield f"Turned down: “{title}” would cost {format_share(-gain.saving.estimate)} more."
        elif gain.risk > MOST_RISK or (gain.saving.estimate >= LEVERS[step.lever].least > gain.worth and gain.risk):
            saved = format_share(gain.saving.estimate)
            yield (
                f"Turned down: “{title}” would save {saved}, but {format_percent(gain.risk)} of calls would be at risk."
            )
        elif gain.saving.estimate:
            small.append(f"“{title}”")
    if small:
        yield f"Too little to gain: {format_list(small, len(small))}."
