"""Says what the findings and facts have to do with each block, and at which call to look at them."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

from bloatscope.analysis.evidence.cache_use import trace_cache_use
from bloatscope.analysis.evidence.references import References
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings import group_findings, promote_costliest
from bloatscope.analysis.findings.model import Finding, FindingGroup, Harm
from bloatscope.analysis.pipeline import Analysis
from bloatscope.text.contrast import shorten_pair
from bloatscope.text.marks import Mark
from bloatscope.views.inspector.highlights import Highlight, HighlightStyle
from bloatscope.views.inspector.news import News

_QUOTED_CHARACTERS = 70


class Guide:
    """Indexes a run once, so that showing a call costs no more in a long run than in a short one."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.run, self.ledger = analysis, analysis.run, analysis.ledger
        self.groups: list[FindingGroup] = group_findings(analysis.findings)
        self._findings: dict[int, list[tuple[Finding, Mark]]] = defaultdict(list)
        self._facts: dict[int, list[tuple[Fact, Mark, HighlightStyle]]] = defaultdict(list)
        for finding in analysis.findings:
            for mark in finding.evidence:
                self._findings[mark.position].append((finding, mark))
        for fact in analysis.facts:
            marks = [(mark, HighlightStyle.OLD) for mark in fact.old_marks]
            marks += [
                (fact.new_mark, HighlightStyle.NEW),
                *((use.mark, HighlightStyle.STALE_USE) for use in fact.stale_uses),
            ]
            for mark, style in marks:
                self._facts[mark.position].append((fact, mark, style))

    @cached_property
    def news(self) -> News:
        return News(self.ledger)

    @cached_property
    def references(self) -> References:
        return References(self.ledger)

    @cached_property
    def cacheable(self) -> dict[int, int]:
        """For each call that follows another, the tokens at its start that a cache could have kept."""
        return {use.call: use.unchanged for use in trace_cache_use(self.ledger)}

    @cached_property
    def _largest(self) -> int:
        return max(range(1, len(self.run.calls) + 1), key=lambda n: (self.ledger.count(n).input, n))

    @cached_property
    def timelines(self) -> dict[str, list[Fact]]:
        """Each fact's changes in order. Those that the agent got wrong come first."""
        by_key: dict[str, list[Fact]] = defaultdict(list)
        for fact in sorted(self.analysis.facts, key=lambda fact: (fact.call, fact.new_mark.position)):
            by_key[fact.key].append(fact)
        return dict(sorted(by_key.items(), key=lambda item: not any(fact.stale_uses for fact in item[1])))

    def findings_on(self, position: int, call: int) -> list[Finding]:
        held = [finding for finding, _ in self._findings.get(position, ()) if finding.call <= call <= finding.last_call]
        return list({finding.kind: finding for finding in held}.values())

    def highlights(self, position: int, call: int, *, evidence: bool = False) -> list[Highlight]:
        """List a block's facts; with `evidence`, also the passages that its findings rest on."""
        length = len(self.run.blocks[position].text)
        found = [
            Highlight(mark.start, length if mark.end is None else mark.end, style, self._note(fact, style, call))
            for fact, mark, style in self._facts.get(position, ())
            if fact.holds_at(call) and (style is not HighlightStyle.NEW or mark.end is not None)
        ]
        if evidence:
            marks = (mark for _, mark in self._findings.get(position, ()))
            found += [
                Highlight(mark.start, mark.end, HighlightStyle.EVIDENCE) for mark in marks if mark.end is not None
            ]
        return found

    def ranked(self, kind: str | None) -> list[FindingGroup]:
        """Put first the kind that the reader came for."""
        return promote_costliest(sorted(self.groups, key=lambda group: group.kind != kind))

    def opening(self, kind: str | None = None) -> tuple[int, int | None]:
        """Choose a call and a block: a finding of that kind, else the worst incident, else the largest input."""
        for group in self.ranked(kind)[:1]:
            if group.kind == kind or group.harm is Harm.INCIDENT:
                number = self.call_for(group.findings[0], self._largest)
                positions = (mark.position for mark in group.findings[0].evidence)
                sent = list(filter(self.run.call(number).sends, positions))
                struck = [at for at in sent if any(h.style is HighlightStyle.OLD for h in self.highlights(at, number))]
                return number, min(struck) if struck else next(iter(sent), None)
        return self._largest, None

    def call_for(self, finding: Finding, current: int) -> int:
        """Choose the call at which to look at a finding, or to test its fix."""
        if finding.harm is Harm.INCIDENT:
            return finding.call
        sent = not finding.evidence or self.run.call(current).sends(finding.evidence[0].position)
        return current if sent and finding.call <= current <= finding.last_call else finding.last_call

    def call_showing(self, position: int, preferred: int) -> int:
        """Choose the call nearest to the preferred one that has this block in its input or its reply."""
        call, lifetimes = self.run.call(preferred), self.ledger.lifetimes
        if call.sends(position) or position in range(*call.reply):
            return preferred
        ends = [end for stay in lifetimes.stays[position] for end in (stay.first, stay.last)]
        ends += [lifetimes.written_by[position]] if position in lifetimes.written_by else []
        return min(ends, key=lambda number: abs(number - preferred), default=preferred)

    def find_first_call(self, position: int) -> int:
        """Find the call that wrote a block, else the first that sent it, else the last one before it."""
        lifetimes = self.ledger.lifetimes
        own = lifetimes.written_by.get(position) or lifetimes.first_sent(position)
        return own or bisect_right(self.run.calls, position, key=lambda call: call.reply[1]) or 1

    def _note(self, fact: Fact, style: HighlightStyle, call: int) -> str:
        by_model = " (model-found)" if fact.model_found else ""
        if style is HighlightStyle.OLD:
            return f"→ {shorten_pair(fact.old, fact.new, _QUOTED_CHARACTERS)[1]}, from call {fact.call}{by_model}"
        if style is not HighlightStyle.STALE_USE:
            return ""
        latest = next(later for later in reversed(self.timelines[fact.key]) if later.call <= call)
        return f"stale: by then {shorten_pair(fact.old, latest.new, _QUOTED_CHARACTERS)[1]}{by_model}"
