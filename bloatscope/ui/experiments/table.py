"""Shows a table of figures."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from bloatscope.experiments.tables import Table


def show_table(content: Table, hints: Mapping[str, str]) -> None:
    columns, rows = content
    settings = {name: st.column_config.TextColumn(help=hints.get(name), pinned=name == columns[0]) for name in columns}
    st.dataframe(pd.DataFrame(rows, columns=columns), hide_index=True, height="content", column_config=settings)
