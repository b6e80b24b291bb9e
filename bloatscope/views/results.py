"""What the Python API returns: lists that print as tables, in a terminal or a notebook, and become DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from bloatscope.analysis.facts import list_unread
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings.model import Finding
from bloatscope.analysis.pipeline import Analysis
from bloatscope.text.wording import format_count, format_money, shorten
from bloatscope.tokens.sources import Source
from ingest.model import Run

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
_Item = TypeVar("_Item")
_SHOWN_ROWS = 30
_CELL_LENGTH = 70


class Table(list[_Item]):
    """A list whose items are also the rows of a table."""

    def __init__(self, items: Iterable[_Item], describe: Callable[[_Item], Row]) -> None:
        super().__init__(items)
        self._describe = describe

    def to_frame(self) -> pd.DataFrame:
        """Returns a pandas DataFrame with a row for each item."""
        import pandas as pd

        return pd.DataFrame([self._describe(item) for item in self])

    def __repr__(self) -> str:
        rows = self._format_cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, f"({format_count(len(self), 'row')})"])

    def _repr_html_(self) -> str:
        # Trace text must stay text, and a notebook takes dollar signs for maths.
        rows = (
            "".join(f"<{tag} style='text-align:left'>{escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(["th", *["td"] * _SHOWN_ROWS], self._format_cells(), strict=False)
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table class='tex2jax_ignore mathjax_ignore'>{body}</table><p>{format_count(len(self), 'row')}</p>"

    def _format_cells(self) -> list[list[str]]:
        rows = [self._describe(item) for item in self[:_SHOWN_ROWS]]
        return [list(rows[0]), *([_format_cell(*cell) for cell in row.items()] for row in rows)] if rows else []


class CallSummary(NamedTuple):
    """One model call. The fields mean what the columns of the `calls` view do."""

    call: int
    thread: str
    model: str | None
    input_tokens: int
    estimated: bool
    system_tokens: int
    tools_tokens: int
    history_tokens: int
    tool_result_tokens: int
    retrieval_tokens: int
    unrecorded_tokens: int
    cached_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class RunAnalysis:
    """One run with its calls, its superseded facts and its findings, the most important first."""

    def __init__(self, analysis: Analysis) -> None:
        self.run: Run = analysis.run
        calls = (
            CallSummary(
                number,
                call.thread,
                call.model,
                count.input,
                call.usage.input is None,
                **{f"{source.value}_tokens": count.by_source[source] for source in Source},
                cached_tokens=call.usage.cached,
                output_tokens=call.usage.output,
                cost_usd=count.cost,
            )
            for number, (call, count) in enumerate(zip(self.run.calls, analysis.ledger.counts, strict=True), 1)
        )
        self.calls: Table[CallSummary] = Table(calls, CallSummary._asdict)
        self.facts: Table[Fact] = Table(analysis.facts, _describe_fact)
        self.findings: Table[Finding] = Table(analysis.findings, _describe_finding)
        self.shortfalls: list[str] = list_unread(analysis.ledger)
        """What the analysis had to leave out, which is nearly always nothing."""

    @property
    def peak_tokens(self) -> int:
        return max((call.input_tokens for call in self.calls), default=0)

    @property
    def cost_usd(self) -> float | None:
        costs = [call.cost_usd for call in self.calls]
        return None if None in costs else sum(filter(None, costs))

    def describe(self) -> Row:
        return describe_run(self.run) | {
            "peak_tokens": self.peak_tokens,
            "wasted_tokens": sum(finding.tokens for finding in self.findings),
            "cost_usd": self.cost_usd,
            "estimated": any(call.estimated for call in self.calls),
            "finding_kinds": list(dict.fromkeys(finding.kind for finding in self.findings)),
        }

    def __repr__(self) -> str:
        return f"{self._summarise()}\n{self.findings!r}" if self.findings else self._summarise()

    def _repr_html_(self) -> str:
        return f"<p class='tex2jax_ignore mathjax_ignore'>{escape(self._summarise())}</p>{self.findings._repr_html_()}"

    def _summarise(self) -> str:
        about = "about " * any(call.estimated for call in self.calls)
        figures = f"{format_count(len(self.calls), 'call')}, {about}{self.peak_tokens:,} tokens at the peak"
        name = _format_cell("name", self.run.name)
        return f"{name}: {figures}, {format_money(self.cost_usd)}, {format_count(len(self.findings), 'finding')}"


def describe_run(run: Run) -> Row:
    return {"run_id": run.id, "name": run.name, "format": run.format, "calls": len(run.calls), "outcome": run.outcome}


def _describe_fact(fact: Fact) -> Row:
    columns = ("key", "old", "new", "call", "until_call", "known_at", "cause")
    return {column: getattr(fact, column) for column in columns} | {"stale_use": bool(fact.stale_uses)}


def _describe_finding(finding: Finding) -> Row:
    row = {column: getattr(finding, column) for column in ("kind", "harm", "call", "last_call", "subject", "tokens")}
    return row | {"cost_usd": finding.cost, "detail": finding.detail}


def _format_cell(column: str, value: object) -> str:
    if value is None:
        return ""
    if column == "cost_usd" and isinstance(value, float):
        return format_money(value)
    text = f"{value:,}" if type(value) is int else ", ".join(value) if isinstance(value, list) else str(value)
    return "".join(char if char.isprintable() else "\ufffd" for char in shorten(text, _CELL_LENGTH))
