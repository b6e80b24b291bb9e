"""A large tool result, most of whose fields nothing later refers to."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.evidence.references import ResultField
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import extract_terms, is_value
from bloatscope.text.wording import format_list, shorten
from bloatscope.tokens.sources import Source

KIND = "oversized-result"
INFO = KindInfo(
    title="Oversized result",
    harm=Harm.COST,
    one="{subject} returns far more than the agent uses",
    many="{count} tool results hold far more than the agent uses",
    advice="Have the tool return only the fields or rows that the task needs, with a way to ask for more.",
    trim="project-fields",
)
_FEWEST_FIELDS = 10
# The use of free text is harder to see than that of a field, so it takes more of it, and less use.
_TEXT_SIZE = 4
_TEXT_UNUSED = 0.9


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    for position, tokens in enumerate(ledger.tokens):
        if tokens < context.thresholds.large_result_tokens or ledger.sources[position] is not Source.TOOL_RESULT:
            continue
        if position in ledger.failed or not context.references.replies_to(position):
            continue
        if unused := _measure_unused_fields(context, position) or _measure_unused_lines(context, position):
            share, detail = unused
            stays = ledger.lifetimes.stays[position]
            yield Finding(
                kind=KIND,
                subject=ledger.tool(position) or "a tool",
                call=stays[0].first,
                last_call=stays[-1].last,
                detail=f"The result takes {ledger.tokens[position]:,} tokens, and later replies refer to {detail}.",
                evidence=(Mark(position),),
                waste=(context.claim_part(position, share),),
            )


def _measure_unused_fields(context: RunContext, position: int) -> tuple[float, str] | None:
    fields = context.references.fields(position)
    used = [field for field in fields if field.used]
    if len(fields) < _FEWEST_FIELDS or 1 - len(used) / len(fields) < context.thresholds.unused_share:
        return None
    kept, whole = (sum(len(f"{field.path[-1]}: {field.value}") for field in part) for part in (used, fields))
    if 2 * kept > whole:
        return None
    names = format_list([shorten(name, 40) for name in _name_fields(used)], 4)
    return 1 - kept / whole, f"{len(used) or 'none'} of its {len(fields):,} fields" + (f": {names}" if used else "")


def _name_fields(fields: list[ResultField]) -> list[str]:
    """Name the fields. Flags and empty ones come last, since only their names suggest that they were used."""
    ordered = sorted(fields, key=lambda field: not field.value or field.value is True)
    keys = ([step for step in field.path if isinstance(step, str)] or ["items"] for field in ordered)
    return list(dict.fromkeys(path[-1] for path in keys))


def _measure_unused_lines(context: RunContext, position: int) -> tuple[float, str] | None:
    text = context.ledger.run.blocks[position].text
    if context.ledger.tokens[position] < _TEXT_SIZE * context.thresholds.large_result_tokens:
        return None
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) < _FEWEST_FIELDS or text.lstrip()[:1] + text.rstrip()[-1:] in ("{}", "[]"):
        return None
    said = context.references.said_after(position)
    used = [line for line in lines if _is_quoted(extract_terms(line), said)] if said else []
    share = 1 - sum(map(len, used)) / sum(map(len, lines))
    if share < max(_TEXT_UNUSED, context.thresholds.unused_share):
        return None
    return share, f"{len(used) or 'none'} of its {len(lines):,} lines"


def _is_quoted(line: frozenset[str], said: frozenset[str]) -> bool:
    found = line & said
    return 2 * len(found) > len(line) and (len(found) > 1 or any(map(is_value, found)))
