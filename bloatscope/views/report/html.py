"""One self-contained HTML file. It has no script, asks for nothing outside, and escapes all trace text."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from bloatscope import __version__
from bloatscope.analysis.pipeline import Analysis
from bloatscope.text import wording
from bloatscope.views import palette
from bloatscope.views.report.chart import lay_out_chart
from bloatscope.views.report.diagnosis import diagnosis


def html_report(analysis: Analysis, outcome: str | None = None) -> str:
    """`outcome` is the user's label, where it overrides the log's."""
    environment = Environment(
        loader=PackageLoader("bloatscope.views.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(compact=wording.compact, money=wording.money, counted=wording.counted)
    environment.filters.update(shortened=wording.shortened, exact="{:,}".format)
    found = diagnosis(analysis, outcome)
    template = environment.get_template("report.html")
    return template.render(run=found, chart=lay_out_chart(found), palette=palette, version=__version__)
