"""Two runs side by side, for a terminal or a script."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from bloatscope.text.differences import Stretch, cut_excerpt
from bloatscope.text.wording import format_count, shorten
from bloatscope.views.diff.comparison import RunDiff, introduce_parting, summarise
from bloatscope.views.diff.setup import SetupKind
from bloatscope.views.diff.steps import Relation, Step
from bloatscope.views.report.text import ReportLine
from ingest.model import Run
from ingest.redaction import QuoteRedactor

_QUOTED_CHARACTERS = 2000
_EXCERPT = 400
_SIGNS = {Relation.SAME: "=", Relation.ONLY_A: "<", Relation.ONLY_B: ">", Relation.OTHER_WORDS: "~"}


def prepare_export(diff: RunDiff, a: Run, b: Run) -> RunDiff:
    """Cut long steps short and mask credentials, since what is printed gets passed on."""
    exported = msgspec.to_builtins(diff)
    for step in filter(None, (pair[side] for pair in exported["steps"] for side in "ab")):
        step |= {field: step[field] and step[field][:_QUOTED_CHARACTERS] for field in ("text", "result")}
    both = msgspec.structs.replace(a, blocks=a.blocks + b.blocks, title=f"{a.title} {b.title} {b.name}")
    return msgspec.convert(QuoteRedactor(both).json(msgspec.json.decode(msgspec.json.encode(exported))), RunDiff)


def write_diff_lines(diff: RunDiff, width: int) -> Iterator[ReportLine]:
    for letter, run in diff.sides.items():
        about = ", ".join(filter(None, (run.outcome, run.model, "invented demo data" * run.demo, f"run {run.run_id}")))
        yield ReportLine(f"{letter}: {shorten(run.title)} ({about})", "bold")
        yield ReportLine(run.figures, indent=3)
        yield from (ReportLine(f"Failed check: {shorten(check, _EXCERPT)}", "red", 3) for check in run.failed_checks)
    yield ReportLine("")
    yield from (ReportLine(f"{introduce_parting(diff, parting)}. {parting.sentence}") for parting in diff.partings)
    yield ReportLine(" ".join([*summarise(diff), *diff.setup.unknown]))
    for change in diff.setup.changes:
        if change.kind is SetupKind.SCHEMA and not (change.a and change.b):
            yield ReportLine(f"{change.name}: offered only in {'A' if change.a else 'B'}", indent=3)
            continue
        yield ReportLine(f"{change.name}:", "bold", 3)
        yield from (
            ReportLine(f"{x}: {_write_marked(side)}", indent=5) for x, side in (("A", change.a), ("B", change.b))
        )

    yield from (ReportLine(""), ReportLine(f"{'Input tokens':<14}{'A':>14}{'B':>14}{'B - A':>14}", "bold", wraps=False))
    for source in diff.sources:
        one, other = diff.a.tokens_by_source[source], diff.b.tokens_by_source[source]
        yield ReportLine(f"{source.label:<14}{one:>14,}{other:>14,}{other - one:>+14,}", wraps=False)

    legend = "= same, ~ other words, | other call or result, < only A, > only B"
    yield from (ReportLine(""), ReportLine(f"{format_count(len(diff.steps), 'step')} ({legend})", "bold"))
    column = max(20, (width - 8) // 2)
    for pair in diff.steps:
        left, right = (shorten(_write_step(step), column) if step else "" for step in (pair.a, pair.b))
        line = f"{pair.step:>4} {left:<{column}} {_SIGNS.get(pair.relation, '|')} {right}".rstrip()
        yield ReportLine(line, "dim" if pair.relation is Relation.SAME else "", wraps=False)


def _write_step(step: Step) -> str:
    return f"{step.tool or step.kind.capitalize() + ':'}{' (failed)' * step.failed} {step.text}"


def _write_marked(stretches: list[Stretch]) -> str:
    excerpt = cut_excerpt(stretches, _EXCERPT)
    return (
        " ".join("".join(f"«{text}»" if differs and excerpt[1:] else text for text, differs in excerpt).split())
        or "none"
    )
