"""Says what became of a load, and where to go from there."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.loading.loader import LoadReport
from bloatscope.text.wording import format_count
from bloatscope.ui import links
from bloatscope.ui.text import escape_markdown
from ingest.errors import Problem
from ingest.jsonio import make_printable

_LISTED = 200


def show_outcome(report: LoadReport) -> None:
    if report.runs or report.labelled:
        st.success(escape_markdown(report.summary()), icon=":material/check:")
        with st.container(horizontal=True):
            if len(report.runs) == 1:
                query = links.build_inspector_query(next(iter(report.runs)))
                st.page_link(
                    links.locate_page("inspector"), label="Open the run", icon=":material/search:", query_params=query
                )
            st.page_link(links.locate_page("runs"), label="See the runs", icon=":material/list:")
            if len(report.runs) != 1:
                st.page_link(links.locate_page("cohorts"), label="Compare them", icon=":material/compare_arrows:")
    else:
        st.warning(escape_markdown(report.summary()))
    if refused := [problem for problem in report.problems if problem.refused]:
        st.error(f"{format_count(len(refused), 'file or record', 'files or records')} could not be read.")
        _list(refused)
    if notices := [problem for problem in report.problems if not problem.refused]:
        with st.expander(format_count(len(notices), "notice"), expanded=not report.runs or report.labelled is not None):
            _list(notices)


def _list(problems: Sequence[Problem]) -> None:
    more = [f"… and {len(problems) - _LISTED:,} more"] if problems[_LISTED:] else []
    st.code(make_printable("\n".join([*map(str, problems[:_LISTED]), *more])), None, wrap_lines=True)
