"""The whole diagnosis of one run: counts, then facts, then findings."""

from __future__ import annotations

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from msgspec import Struct, convert

from bloatscope.analysis.facts import find_facts
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.facts.scanned import Claim, Scan
from bloatscope.analysis.findings import find_findings
from bloatscope.analysis.findings.model import Finding
from bloatscope.analysis.settings import Settings
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.prices import Prices
from ingest.jsonio import JsonObject
from ingest.model import Run


class Dismissal(Struct, frozen=True):
    """A fact that the user said is wrong."""

    id: str
    key: str
    old: str
    new: str


class Notes(Struct, frozen=True):
    """What the user has added to a run that bears on its analysis."""

    dismissed: tuple[Dismissal, ...] = ()
    scanned: tuple[JsonObject, ...] = ()
    """What "Scan with a model" found, tied to block keys."""
    marked: tuple[JsonObject, ...] = ()
    """The facts that the user marked, likewise."""


@dataclass(frozen=True)
class Analysis:
    ledger: Ledger
    facts: list[Fact]
    findings: list[Finding]
    dismissed: frozenset[str] = frozenset()
    """The ids of the facts that were found, and left out at the user's word."""

    @property
    def run(self) -> Run:
        return self.ledger.run


def analyse(
    run: Run, settings: Settings | None = None, notes: Notes | None = None, *, language: bool = True
) -> Analysis:
    """Analyses one run. Without `language` it skips corrections in people's own words, which is much quicker."""
    settings, notes = settings or Settings(), notes or Notes()
    ledger = Ledger(run, Prices(settings.prices))
    claims = [claim for scan in notes.scanned for claim in convert(scan, Scan).claims]
    claims += [convert(claim, Claim) for claim in notes.marked]
    found = find_facts(ledger, claims, language=language)
    dismissed = _match_dismissals(found, notes.dismissed)
    facts = [fact for fact in found if fact.id not in dismissed]
    return Analysis(ledger, facts, find_findings(ledger, facts, settings.thresholds), dismissed)


def _match_dismissals(facts: list[Fact], dismissals: tuple[Dismissal, ...]) -> frozenset[str]:
    """Another detector may give the same fact another id, another key, and a little more or less of its values."""
    matched = {fact.id for fact in facts} & {dismissal.id for dismissal in dismissals}
    for dismissal in (dismissal for dismissal in dismissals if dismissal.id not in matched):
        alike = [
            fact
            for fact in facts
            if fact.id not in matched and _overlap(fact.old, dismissal.old) and _overlap(fact.new, dismissal.new)
        ]
        # Numbers in a key tell one record from another whose value changed in the same way.
        numbers = set(re.findall(r"\d+", dismissal.key))
        alike = [f for f in alike if not numbers or not (own := re.findall(r"\d+", f.key)) or numbers & set(own)]
        if alike:
            matched.add(max(alike, key=lambda fact: SequenceMatcher(None, fact.key, dismissal.key).ratio()).id)
    return frozenset(matched)


def _overlap(one: str, other: str) -> bool:
    words, others = (set(re.findall(r"\w+", text.casefold())) for text in (one, other))
    return bool(words & others) and (words <= others or others <= words)
