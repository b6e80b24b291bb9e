"""A run's analysis in words and figures that stand without the store. Its JSON is what `report --json` prints."""

from __future__ import annotations

import shlex

import msgspec
from msgspec import Struct

from bloatscope.analysis.evidence.actions import describe_call
from bloatscope.analysis.evidence.growth import forecast_overflow
from bloatscope.analysis.evidence.naming import name_block
from bloatscope.analysis.evidence.prefix import measure_prefixes
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.findings import KINDS, group_findings
from bloatscope.analysis.findings.model import Finding, FindingGroup, Harm
from bloatscope.analysis.findings.waste import count_waste_by_call
from bloatscope.analysis.pipeline import Analysis
from bloatscope.store.demo import is_demo
from bloatscope.text.marks import Mark
from bloatscope.text.titles import choose_heading
from bloatscope.text.wording import format_count, format_money
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Kind
from ingest.redaction import QuoteRedactor

_QUOTED = 320
_QUOTED_LINES = 5
_AROUND = 110
_MOST_EVIDENCE = 4
# An overflow further off than this many times the run's length is no news.
_FORECAST_REACH = 10


class Excerpt(Struct, frozen=True):
    position: int
    block: str
    source: Source
    tokens: int
    """Of the whole block."""
    call: int | None
    """The call that wrote the block, or else the first that sent it."""
    written: bool
    before: str
    marked: str
    after: str


class ReportedFinding(Struct, frozen=True):
    kind: str
    subject: str
    harm: str
    call: int
    last_call: int
    tokens: int
    cost_usd: float | None
    detail: str
    evidence: list[Excerpt]


class Section(Struct, frozen=True):
    """All the findings of one kind."""

    kind: str
    headline: str
    harm: str
    count: int
    tokens: int
    cost_usd: float | None
    advice: str
    trim: str | None
    replay: str | None
    """The command that tests the advice."""


class CallLine(Struct, frozen=True):
    call: int
    thread: str
    input_tokens: int
    by_source: dict[Source, int]
    wasted_tokens: int
    cacheable_tokens: int
    context_window: int | None
    cost_usd: float | None
    error: str | None


class ReportedChange(Struct, frozen=True):
    key: str
    old: str
    new: str
    call: int
    stale_use: bool
    model_found: bool
    origin: Origin


class Diagnosis(Struct, frozen=True, kw_only=True):
    run_id: str
    name: str
    title: str
    format: str
    models: list[str]
    outcome: str | None
    demo: bool
    summary: str
    notes: list[str]
    """What the reader should know before trusting the figures."""
    estimated: bool
    input_tokens: int
    peak_tokens: int
    wasted_tokens: int
    cost_usd: float | None
    wasted_usd: float | None
    by_source: dict[Source, int]
    groups: list[Section]
    findings: list[ReportedFinding]
    facts: list[ReportedChange]
    calls: list[CallLine]

    def shares(self) -> dict[Source, str]:
        return {
            source: f"{tokens / self.input_tokens:.0%}" if 200 * tokens > self.input_tokens else "<1%"
            for source, tokens in self.by_source.items()
            if tokens
        }

    def items(self, kind: str) -> list[ReportedFinding]:
        return [item for item in self.findings if item.kind == kind]


def build_diagnosis(analysis: Analysis, outcome: str | None = None) -> Diagnosis:
    """Describe a run, with its credentials masked. `outcome` is the user's label, where it overrides the log's."""
    run, ledger, groups = analysis.run, analysis.ledger, group_findings(analysis.findings)
    total, wasted = sum(count.input for count in ledger.counts), sum(group.tokens for group in groups)
    costs = [count.cost for count in ledger.counts]
    cost = None if None in costs else sum(filter(None, costs))
    wasted_usd = None if cost is None else sum(group.cost or 0 for group in groups)
    estimated = any(call.usage.input is None for call in run.calls)
    summary = f"{format_count(len(run.calls), 'call')} sent {'an estimated ' * estimated}{total:,} tokens"
    summary += "." if cost is None else f" and cost {format_money(cost)}."
    if total and wasted / total >= 0.005:
        summary += f" About {wasted / total:.0%} of the tokens had stopped helping."
    found = Diagnosis(
        run_id=run.id,
        name=run.name,
        title=choose_heading(run),
        format=run.format,
        models=list(dict.fromkeys(call.model for call in run.calls if call.model)),
        outcome=outcome or run.outcome,
        demo=is_demo(run.tags),
        summary=summary,
        notes=_write_notes(analysis),
        estimated=estimated,
        input_tokens=total,
        peak_tokens=max((count.input for count in ledger.counts), default=0),
        wasted_tokens=wasted,
        cost_usd=cost,
        wasted_usd=wasted_usd,
        by_source={source: sum(count.by_source[source] for count in ledger.counts) for source in Source},
        groups=[_build_section(ledger, group) for group in groups],
        findings=[_report_finding(ledger, finding) for group in groups for finding in group.findings],
        facts=[
            ReportedChange(
                fact.key, fact.old, fact.new, fact.call, bool(fact.stale_uses), fact.model_found, fact.origin
            )
            for fact in analysis.facts
            if fact.until_call is None
        ],
        calls=_list_calls(analysis),
    )
    return msgspec.convert(QuoteRedactor(run).json(msgspec.to_builtins(found)), Diagnosis)


def _write_notes(analysis: Analysis) -> list[str]:
    run, ledger = analysis.run, analysis.ledger
    # Later calls often have the gap of the first, and one more.
    gaps = list(dict.fromkeys(call.gap for call in run.calls if call.gap))[:3]
    notes = [gap.replace(gaps[0], "").strip() if index else gap for index, gap in enumerate(gaps)]
    if not notes and not all(call.tools_known for call in run.calls):
        notes.append("The log does not record the tool schemas, so unused tools cannot be found.")
    if run.calls and not any(count.window for count in ledger.counts):
        notes.append("The model's window is unknown, so window pressure and the tool budget were not checked.")
    main = next(iter(ledger.lifetimes.threads.values()), [])
    ahead = forecast_overflow(ledger, main[-1]) if main else None
    pressed = any(finding.kind == "window-pressure" for finding in analysis.findings)
    if ahead and not pressed and ahead.overflow_call <= _FORECAST_REACH * main[-1]:
        notes.append(ahead.sentence())
    return notes


def _build_section(ledger: Ledger, group: FindingGroup) -> Section:
    info, first = KINDS[group.kind], group.findings[0]
    # An incident is tested where it happened, and waste where there is the most of it.
    number = first.replay_call or (first.call if group.harm is Harm.INCIDENT else first.last_call)
    replay = group.trim and f"bloatscope replay {shlex.quote(ledger.run.id)} --call {number} --trim {group.trim}"
    harm, count = group.harm, len(group.findings)
    return Section(group.kind, group.headline, harm, count, group.tokens, group.cost, info.advice, group.trim, replay)


def _report_finding(ledger: Ledger, finding: Finding) -> ReportedFinding:
    marks = list(dict.fromkeys(finding.evidence))
    # The last is often what the others are to be compared with, such as the new value.
    shown = marks if len(marks) <= _MOST_EVIDENCE else [*marks[: _MOST_EVIDENCE - 1], marks[-1]]
    return ReportedFinding(
        kind=finding.kind,
        subject=finding.subject,
        harm=finding.harm,
        call=finding.call,
        last_call=finding.last_call,
        tokens=finding.tokens,
        cost_usd=finding.cost,
        detail=finding.detail,
        evidence=[_cut_excerpt(ledger, mark) for mark in shown],
    )


def _cut_excerpt(ledger: Ledger, mark: Mark) -> Excerpt:
    text, author = ledger.run.blocks[mark.position].text, ledger.lifetimes.written_by.get(mark.position)
    if mark.end is None:
        parts = ("", "", _cut_opening(text, min(_QUOTED, len("\n".join(text[:_QUOTED].split("\n")[:_QUOTED_LINES])))))
    else:
        before = "…" * (mark.start > _AROUND) + text[max(0, mark.start - _AROUND) : mark.start]
        after = (
            "" if mark.end - mark.start > _QUOTED else _cut_opening(text[mark.end : mark.end + _AROUND + 1], _AROUND)
        )
        parts = (before, _cut_opening(text[mark.start : mark.end], _QUOTED), after)
    number = author or ledger.lifetimes.first_sent(mark.position)
    name = name_block(ledger, mark.position)
    if ledger.run.blocks[mark.position].kind is Kind.TOOL_RESULT and mark.position in ledger.partner:
        name = f"the result of {describe_call(ledger.run.blocks[ledger.partner[mark.position]])}"
    tokens = ledger.tokens[mark.position]
    return Excerpt(mark.position, name, ledger.sources[mark.position], tokens, number, author is not None, *parts)


def _cut_opening(text: str, length: int) -> str:
    return text[:length] + "…" * (len(text) > length)


def _list_calls(analysis: Analysis) -> list[CallLine]:
    ledger = analysis.ledger
    columns = (
        analysis.run.calls,
        ledger.counts,
        count_waste_by_call(ledger, analysis.findings),
        measure_prefixes(ledger),
    )
    return [
        CallLine(
            number,
            call.thread,
            count.input,
            count.by_source,
            wasted,
            prefix.tokens,
            count.window,
            count.cost,
            call.error,
        )
        for number, (call, count, wasted, prefix) in enumerate(zip(*columns, strict=True), 1)
    ]
