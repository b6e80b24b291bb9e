"""A diagnosis as lines for a terminal or a pasted message."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bloatscope.analysis.findings import LEADING
from bloatscope.text.wording import format_compact, format_count, format_list, format_money, shorten
from bloatscope.views.report.diagnosis import Diagnosis, ReportedFinding, Section

_NAMED = 5
_STYLES = {"incident": "bold red", "risk": "bold yellow", "cost": "bold", "note": "dim"}


class ReportLine(NamedTuple):
    text: str
    style: str = ""
    indent: int = 0
    wraps: bool = True


def write_report_lines(run: Diagnosis, *, everything: bool = False) -> Iterator[ReportLine]:
    """The three most important kinds in full and the rest in a line each, unless `everything` is wanted."""
    yield ReportLine(shorten(run.title, 120), "bold")
    about = (f"run {run.run_id}", ", ".join(run.models), run.format, run.outcome, "invented demo data" * run.demo)
    yield ReportLine(" · ".join(filter(None, about)), "dim")
    yield ReportLine(f"{run.summary} The largest input is {run.peak_tokens:,} tokens.")
    if run.input_tokens:
        yield ReportLine(" · ".join(f"{source.label} {share}" for source, share in run.shares().items()))
    yield from (ReportLine(note, "dim") for note in run.notes)
    detailed = run.groups if everything else run.groups[:LEADING]
    for place, group in enumerate(detailed, 1):
        yield ReportLine("")
        yield _write_heading(place, group)
        yield from _write_details(group, run.items(group.kind), everything=everything)
    if rest := run.groups[len(detailed) :]:
        yield ReportLine("")
        yield from (_write_heading(place, group) for place, group in enumerate(rest, LEADING + 1))
        yield ReportLine(f"Add --all for the details of {format_count(len(run.findings), 'finding')}.", "dim")
    if not run.groups:
        yield ReportLine("Nothing in this run's context was found to have stopped helping.", "green")


def _write_heading(place: int, group: Section) -> ReportLine:
    waste = [f"{format_compact(group.tokens)} tokens wasted"] * bool(group.tokens) + [
        format_money(group.cost_usd)
    ] * bool(group.cost_usd)
    return ReportLine(
        f"{place}. {group.harm.upper()}: {group.headline} ({', '.join([group.kind, *waste])})", _STYLES[group.harm]
    )


def _write_details(group: Section, items: list[ReportedFinding], *, everything: bool) -> Iterator[ReportLine]:
    shown = items if everything else items[:2]
    for item in shown:
        yield ReportLine(f"{shorten(item.subject, 60)}: {item.detail}" if items[1:] else item.detail, indent=3)
    if rest := items[len(shown) :]:
        subjects = list(dict.fromkeys(shorten(item.subject, 60) for item in rest))
        yield ReportLine(
            f"{len(rest):,} more{', such as' if subjects[_NAMED:] else ':'} {format_list(subjects[:_NAMED], _NAMED)}.",
            indent=3,
        )
    yield ReportLine(f"What to change: {group.advice}", indent=3)
    if group.replay:
        yield ReportLine(f"To test it: {group.replay}", "cyan", 3, wraps=False)
