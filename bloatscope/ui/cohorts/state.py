"""Works out what the page shows of one selection, once for each state of the store."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import streamlit as st

from bloatscope.cohorts import comparison, grouping, mix, next_steps, sentences
from bloatscope.cohorts.chart_data import ChartData
from bloatscope.cohorts.population import Population, read_population
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.store.demo import DEMO_TAG, DEMO_VALUE
from bloatscope.ui import session, url_state

_KEPT_CHARTS = 16


class CohortState:
    def __init__(self, population: Population, selection: CohortSelection) -> None:
        self.cohort = cohort = grouping.select(population, selection)
        self.obstacle = sentences.explain_no_comparison(cohort)
        self.differences = comparison.compare(cohort)
        self.leading = sentences.pick_leading(self.differences)
        self.opening = sentences.pick_opening(self.differences)
        self.imbalances = mix.find_imbalances(cohort, self.leading)
        self.check = next_steps.suggest_replay(cohort, self.leading)
        self.drawn = cohort if cohort.groups else grouping.ungroup(cohort)
        """With nothing to group by, the charts still show the runs as a whole."""
        self.chart = lru_cache(_KEPT_CHARTS)(self._compute)

    def _compute(self, figures: Callable[..., ChartData | None], *arguments: Any) -> ChartData | None:
        return figures(self.drawn, *arguments)


def load_population() -> Population:
    return session.read_lately(read_population)


def pin_demo(population: Population) -> None:
    """Say in the URL that it shows the demo, so that it still does once the user's own runs are loaded."""
    if population.runs["demo"].all():
        url_state.go(of="demo")
    elif st.query_params.get("of") == "demo" and population.runs["demo"].any():
        url_state.go(of=None, where=[*st.query_params.get_all("where"), f"{DEMO_TAG}={DEMO_VALUE}"])


load_state = lru_cache(maxsize=8)(CohortState)
