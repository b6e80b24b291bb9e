"""One self-contained HTML file. It has no script, asks for nothing outside, and escapes all trace text."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from bloatscope import __version__
from bloatscope.analysis.pipeline import Analysis
from bloatscope.text import wording
from bloatscope.views import palette
from bloatscope.views.report.chart import lay_out_chart
from bloatscope.views.report.diagnosis import build_diagnosis


def render_report(analysis: Analysis, outcome: str | None = None) -> str:
    """`outcome` is the user's label, where it overrides the log's."""
    found = build_diagnosis(analysis, outcome)
    return render_template("report.html", run=found, chart=lay_out_chart(found))


def render_template(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("bloatscope.views.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(compact=wording.format_compact, money=wording.format_money, counted=wording.format_count)
    environment.filters.update(shortened=wording.shorten, percent=wording.format_percent, exact="{:,}".format)
    return environment.get_template(template).render(values, palette=palette, version=__version__)
