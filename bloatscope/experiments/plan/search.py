"""Chooses changes on some of an agent's runs, and keeps those that hold on others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, chain

from msgspec.structs import replace

from bloatscope.experiments.plan.agents import AgentProfile
from bloatscope.experiments.plan.levers import AUTO, CACHE, FIELDS, LEVERS, MOST_RISK, TOOLS, Trims
from bloatscope.experiments.plan.records import Lead, PlanStep, SearchResult
from bloatscope.experiments.plan.sample import PolicySample
from bloatscope.experiments.plan.usage import find_unused_tools, list_used_fields
from bloatscope.experiments.savings import MOST_CALLS
from bloatscope.store import Store, plans, reads
from bloatscope.tokens.prices import Prices, Rates
from bloatscope.trims.context import CallContext
from ingest.model import Call

_FEWEST_TO_SEARCH = 6
_SEARCHED_SHARE = 0.4
# The fewest runs, the most runs, and the calls at which it stops in between.
_SEARCH, _CHECK, _LEARN = (3, 20, 300), (10, 60, 1000), (5, 60, 1500)
_TIE = 0.005
_LEAST_LEAD = 0.03


class _StandInPrices(Prices):
    """Prices any model in the usual proportions, so that shares can be worked out where dollars cannot."""

    def rates_for(self, call: Call, input_tokens: int) -> Rates:
        return Rates(input=1.0, cached=0.1, cache_write=1.0, long_cache_write=1.0, output=0.0)


def search_agent(store: Store, agent: AgentProfile, tick: Callable[[], object] = lambda: None) -> SearchResult:
    """Search and check. With too few runs to split, only `auto` is checked, since it was chosen on none of them."""
    runs = [run for run in plans.list_trimmable_runs(store, agent.run_ids) if run[2] or not agent.cost]
    if not runs:
        return SearchResult()

    def read(run_ids: Sequence[str]) -> Iterator[CallContext]:
        for analysis in reads.read_analyses(store, run_ids):
            if not agent.cost:
                analysis.ledger.prices = _StandInPrices()
            yield CallContext(analysis, 1)

    searched, checked, spare = _split_runs(runs)
    search, check = PolicySample(list(read(searched)), tick), PolicySample(list(read(checked)), tick)
    tools = find_unused_tools(store, agent.all_run_ids)
    fields = list_used_fields(chain(search.runs, read(spare)))
    options: dict[str, list[Trims]] = {name: [(one,) for one in lever.settings] for name, lever in LEVERS.items()}
    options[TOOLS] = [(tools.trim,)] if tools else []
    options[FIELDS] = [tuple(one.trim for one in fields)] if fields else []
    if searched:
        chosen, rejected = _choose_steps(search, options)
        candidates = [(step.lever, step.trims, step.gain.saving.estimate) for step in chosen]
        result = _check_steps(check, candidates)
    else:
        # Each gets its boldest setting that is safe, so that no saving is picked for being the largest.
        safe = {name: (one for one in options[name] if check.compare(one).risk <= MOST_RISK) for name in AUTO}
        rejected, result = [], _check_steps(check, [(name, next(safe[name], options[name][0]), None) for name in AUTO])

    policy, markers = tuple(result.policy), check.compare(options[CACHE][0])
    measured, costs = check.list_savings(options[CACHE][0]), {run_id: cost or 0 for run_id, _, cost in runs}
    paid = sum(run.before.cost_with_cache or 0 for run in measured)
    billed = sum(costs[run.run_id] for run in measured)
    is_hidden = markers.uncached.estimate - markers.saving.estimate >= _LEAST_LEAD
    return replace(
        result,
        searched=len(searched),
        checked=[run.run_id for run in measured],
        calls=sum(run.calls for run in measured),
        total=check.compare(policy) if policy else None,
        expected=search.compare(policy).saving.estimate if policy and searched else None,
        rejected=[*result.rejected, *rejected],
        input_share=paid / billed if agent.cost and billed else 1.0,
        unlogged=paid < 0.99 * sum(run.before.cost or 0 for run in measured),
        incomplete=sum(run.incomplete for run in measured),
        if_uncached=markers.uncached.estimate if is_hidden else None,
        tools=tools,
        fields=fields,
        leads=_list_leads(store, agent, any(step.lever == CACHE for step in result.steps)),
    )


def _split_runs(runs: Sequence[tuple[str, int, float | None]]) -> tuple[list[str], list[str], list[str]]:
    """Part the runs into those to search on, those to check on, and more to learn the used fields from."""
    ids, mean = [run[0] for run in runs], sum(min(run[1], MOST_CALLS) for run in runs) / len(runs)
    searched, checked, learned = (
        max(fewest, min(most, round(calls / mean))) for fewest, most, calls in (_SEARCH, _CHECK, _LEARN)
    )
    searched = min(searched, max(_SEARCH[0], int(_SEARCHED_SHARE * len(ids)))) if len(ids) >= _FEWEST_TO_SEARCH else 0
    return ids[:searched], ids[searched : searched + checked], ids[searched + checked : checked + learned]


def _choose_steps(
    sample: PolicySample, options: Mapping[str, Sequence[Trims]]
) -> tuple[list[PlanStep], list[PlanStep]]:
    """Add each lever at its best setting, if that is worth it. Return the steps taken, and those turned down."""
    sample.measure(settings[0] for settings in options.values() if settings)
    chosen, rejected, policy = list[PlanStep](), list[PlanStep](), Trims()
    for name, settings in options.items():
        if not settings:
            continue
        best = PlanStep(name, settings[0], sample.compare(settings[0]))
        # A lever whose boldest setting saves little alone will save less with the others.
        if best.gain.saving.estimate >= LEVERS[name].least:
            sample.measure(policy + trims for trims in settings)
            steps = [PlanStep(name, trims, sample.compare(policy + trims, policy)) for trims in settings]
            safe = [step for step in steps if sample.compare(policy + step.trims).risk <= MOST_RISK]
            most = max(step.gain.worth for step in safe or steps)
            best = next(step for step in safe or steps if step.gain.worth >= most - _TIE)
            if safe and most >= LEVERS[name].least:
                chosen.append(best)
                policy += best.trims
                continue
        rejected.append(best)
    return chosen, rejected


def _check_steps(sample: PolicySample, candidates: Sequence[tuple[str, Trims, float | None]]) -> SearchResult:
    """Measure each step on top of those that held before it. Nothing is tuned here: a step holds or goes."""
    sample.measure([LEVERS[CACHE].settings, *accumulate(trims for _, trims, _ in candidates)])
    held, unproven, rejected, policy = list[PlanStep](), list[PlanStep](), list[PlanStep](), Trims()
    for name, trims, expected in candidates:
        step = PlanStep(name, trims, sample.compare(policy + trims, policy), expected)
        if step.gain.worth < LEVERS[name].least or sample.compare(policy + trims).risk > MOST_RISK:
            rejected.append(step)
        elif step.gain.is_sure and len(sample.list_savings(policy + trims)) > 1:
            held.append(step)
            policy += trims
        else:
            unproven.append(step)
    return SearchResult(steps=held, unproven=unproven, rejected=rejected)


def _list_leads(store: Store, agent: AgentProfile, adds_markers: bool) -> list[Lead]:
    return [
        Lead(kind, runs, cost)
        for kind, runs, cost in plans.sum_findings(store, agent.run_ids)
        if kind.startswith("cache-") and not (adds_markers and kind == "cache-unused")
        if agent.cost and cost >= _LEAST_LEAD * agent.cost
    ]
