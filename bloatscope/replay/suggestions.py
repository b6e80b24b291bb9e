"""Which trims are worth trying on a call."""

from __future__ import annotations

from bloatscope.analysis.findings import KINDS
from bloatscope.trims import parse_trim
from bloatscope.trims.base import Trim
from bloatscope.trims.context import CallContext

_ALWAYS_WORTH_A_LOOK = ("auto", "working-state")
_MOST = 5


def suggest_trims(context: CallContext) -> list[Trim]:
    """Suggest the trims that the call's findings name, starting with the most harmful finding."""
    found = (finding for finding in context.analysis.findings if finding.call <= context.number <= finding.last_call)
    infos = [KINDS[finding.kind] for finding in sorted(found, key=lambda finding: -finding.harm.rank)]
    trims: dict[str, Trim] = {}
    for trim in map(parse_trim, [*(info.trim for info in infos if info.trim), *_ALWAYS_WORTH_A_LOOK]):
        trims.setdefault(trim.NAME, trim)
    return list(trims.values())[:_MOST]
