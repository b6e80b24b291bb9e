"""A schema is sent, and the tool is never called."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.facts.model import Mark
from bloatscope.findings.model import Finding, Harm, KindInfo
from bloatscope.ledger import Ledger
from ingest.model import Kind

KIND = "unused-tool"
INFO = KindInfo(
    title="Unused tool schema",
    harm=Harm.COST,
    advice="Offer only the tools that the task can need, or let the agent search for them.",
    trim="drop-unused-tools",
)


def detect(ledger: Ledger) -> Iterator[Finding]:
    called = {block.name for block in ledger.run.blocks if block.kind is Kind.TOOL_CALL}
    for position, block in enumerate(ledger.run.blocks):
        stays = ledger.carry.stays[position]
        if block.kind is Kind.TOOL_SCHEMA and block.name not in called and stays:
            bill = ledger.bill(position)
            yield Finding(
                kind=KIND,
                subject=block.name or "",
                call=stays[0].first,
                last_call=stays[-1].last,
                detail=f"Sent in {bill.calls} calls and never called.",
                evidence=(Mark(position),),
                tokens=bill.tokens,
                cost=bill.cost,
            )
