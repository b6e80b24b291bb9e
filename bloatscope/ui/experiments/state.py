"""What the page is about. It comes from the URL, or from the saved experiment that the URL names."""

from __future__ import annotations

from dataclasses import dataclass

import streamlit as st
from msgspec.structs import replace

from bloatscope.cohorts.population import Population
from bloatscope.experiments import records, sets
from bloatscope.experiments.design import Design
from bloatscope.experiments.records import Experiment
from bloatscope.experiments.results import Results, load_results
from bloatscope.experiments.sets import CallSet
from bloatscope.experiments.survey import Survey
from bloatscope.providers.jobs import RUNNING, Job
from bloatscope.store import Store
from bloatscope.ui import url_state
from bloatscope.ui.experiments.surveying import show_surveying

DEPENDENT = ("saved", "pick", "page")
SAVINGS_VIEW, MODEL_VIEW = "Savings against risk", "Check with a model"


@dataclass(frozen=True)
class ExperimentState:
    store: Store
    design: Design
    calls: CallSet
    survey: Survey
    results: Results | None
    job: Job | None


def open_design(design: Design, **changes: object) -> None:
    url_state.go(**replace(design, **changes).query(), **dict.fromkeys(DEPENDENT))


def open_experiment(experiment: Experiment) -> None:
    st.query_params.from_dict({"saved": experiment.id})


def start_again() -> None:
    st.query_params.clear()


def load_pinned(store: Store) -> Experiment | None:
    return records.load_experiment(store, st.query_params["saved"]) if "saved" in st.query_params else None


def read_state(population: Population, design: Design, experiment: Experiment | None) -> ExperimentState:
    store = population.store
    calls = experiment.calls if experiment else sets.choose_calls(population, design)
    found = show_surveying(store, calls, design.arms)
    experiment = experiment or records.find_latest(store, calls, design.arms)
    if experiment is None:
        return ExperimentState(store, design, calls, found, None, None)
    # Looked up before the results are read: one that ends in between is then drawn again, not shown half done.
    job = RUNNING.get(experiment.id)
    results = load_results(store, records.load_experiment(store, experiment.id))
    return ExperimentState(store, design, calls, found, results, job)
