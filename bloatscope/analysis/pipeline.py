"""The whole diagnosis of one run: counts, then facts, then findings."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec import Struct, convert

from bloatscope.analysis.facts import find_facts
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.facts.scanned import Scan
from bloatscope.analysis.findings import find_findings
from bloatscope.analysis.findings.model import Finding
from bloatscope.analysis.settings import Settings
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.prices import Prices
from ingest.jsonio import JsonObject
from ingest.model import Run


class Notes(Struct, frozen=True):
    """What the user has added to a run that bears on its analysis."""

    dismissed: frozenset[str] = frozenset()
    """Ids of facts."""
    scanned: tuple[JsonObject, ...] = ()
    """What "Scan with a model" found, tied to block keys."""


@dataclass(frozen=True)
class Analysis:
    ledger: Ledger
    facts: list[Fact]
    findings: list[Finding]

    @property
    def run(self) -> Run:
        return self.ledger.run


def analyse(run: Run, settings: Settings | None = None, notes: Notes | None = None) -> Analysis:
    settings, notes = settings or Settings(), notes or Notes()
    ledger = Ledger(run, Prices(settings.prices))
    claims = [claim for scan in notes.scanned for claim in convert(scan, Scan).claims]
    facts = [fact for fact in find_facts(ledger, claims) if fact.id not in notes.dismissed]
    return Analysis(ledger, facts, find_findings(ledger, facts, settings.thresholds))
