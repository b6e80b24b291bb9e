"""Measures Cohorts on the runs of a store, which it leaves as it is.

cohorts.py splits STORE   how often random splits of the runs are said to differ in anything
cohorts.py page STORE     how long the server takes over each view, with 100 and with 10,000 runs
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.testing.v1 import AppTest

from bloatscope.cohorts.comparison import compare
from bloatscope.cohorts.grouping import Cohort, select
from bloatscope.cohorts.population import Population
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.cohorts.sentences import is_clear, pick_opening
from bloatscope.paths import STORE_VARIABLE
from bloatscope.store import Store
from bloatscope.text.verdict import Verdict

TRIALS, REPEATS = 200, 5
SIZES = (100, 10_000)
# Runs in each half, or None for all of them, and the fields in which compared runs must be alike.
SPLITS = ((None, None, ()), (None, None, ("model",)), (25, 25, ()), (10, 200, ()), (6, 6, ()))
# The number of tasks, or None for all that were tried twice. Two runs of each are dealt to the two sides at random.
PAIRS = (None, 12, 6)
VIEWS = ("Overview", "Growth", "Distributions", "Findings", "As the window fills", "Trends", "Tools", "All measures")
# Processor time, over all threads, is little affected by what else the machine is doing.
TIMED_PAGE = """
import time
import streamlit as st
from bloatscope.ui import frame, links

began = time.process_time()
names = ("cohorts", "runs", "inspector", "replay", "experiments", "load")
frame.show_page([st.Page(links.page(name), default=name == "cohorts") for name in names])
st.session_state["seconds"] = time.process_time() - began
"""


def splits(path: Path) -> None:
    population = Population(Store(path))
    for ours, theirs, within in SPLITS:
        cohort, random = select(population, CohortSelection(within=within)), np.random.default_rng(0)
        sizes = [side or len(cohort.runs) // 2 for side in (ours, theirs)]
        codes = np.repeat([1, 0], sizes)
        dealt = (cohort.runs.sample(len(codes), random_state=random).assign(code=codes) for _ in range(TRIALS))
        report(f"{sizes[0]} against {sizes[1]}{' within '.join(['', *within])}", cohort, dealt)
    cohort = replace(select(population, CohortSelection()), paired_by="task")
    runs = cohort.runs.assign(task=[str(population.tasks[place]["task"]) for place in cohort.runs.index])
    runs = runs[runs.duplicated("task", keep=False) & (runs["task"] != "None")]
    for tasks in PAIRS if len(runs) else ():
        random, count = np.random.default_rng(0), tasks or runs["task"].nunique()
        report(f"{count} pairs", cohort, (deal_pairs(runs, count, random) for _ in range(TRIALS)))


def deal_pairs(runs: pd.DataFrame, tasks: int, random: np.random.Generator) -> pd.DataFrame:
    chosen = runs[runs["task"].isin(random.choice(list(runs["task"].unique()), tasks, replace=False))]
    pairs = chosen.sample(frac=1, random_state=random).groupby("task").head(2)
    return pairs.assign(code=pairs.groupby("task").cumcount())


def report(title: str, cohort: Cohort, trials: Iterable[pd.DataFrame]) -> None:
    found = [compare(replace(cohort, runs=runs)) for runs in trials]
    alarms = sum(any(one.verdict is Verdict.DIFFERS for one in differences) for differences in found)
    bold = sum(any(map(is_clear, pick_opening(differences))) for differences in found)
    print(f"{title}: {alarms} of {TRIALS} trials with a difference, {bold} with a sentence in bold")


def resized(source: Path, path: Path, runs: int) -> Path:
    """A copy with this many runs: a fixed sample of the source's, repeated under new ids if it has too few."""
    shutil.copy(source, path)
    with Store(path).writing() as connection:
        connection.execute(
            """
            CREATE TEMP TABLE copies AS
            SELECT run_id, left(md5(run_id || copy), 16) AS new_id FROM stored_runs, range($runs) AS numbers(copy)
            WHERE copy <= $runs / (SELECT count(*) FROM stored_runs) ORDER BY copy, run_id LIMIT $runs
            """,
            {"runs": runs},
        )
        for table in ("stored_runs", "stored_calls", "stored_findings", "stored_facts", "stored_tools"):
            copied = f"SELECT {table}.* REPLACE (new_id AS run_id) FROM {table} JOIN copies USING (run_id)"
            connection.execute(f"CREATE OR REPLACE TABLE {table} AS {copied} ORDER BY new_id")
    return path


def visit(path: Path, view: str) -> tuple[float, int]:
    """Milliseconds, and the bytes of the elements sent to the browser."""
    os.environ[STORE_VARIABLE] = str(path)
    page = AppTest.from_string(TIMED_PAGE, default_timeout=300)
    page.query_params["view"] = view
    if page.run().exception:
        sys.exit(page.exception[0].message)
    return page.session_state["seconds"] * 1000, sum(node.proto.ByteSize() for node in page.main if node.proto)


def page(source: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stores = [resized(source, Path(folder, f"{runs}.duckdb"), runs) for runs in SIZES]
        visit(stores[0], VIEWS[0])
        seen: dict[str, dict[Path, list[tuple[float, int]]]] = {}
        for store in stores * REPEATS:
            st.cache_resource.clear()
            for label, view in [("Nothing cached", VIEWS[0]), ("Again", VIEWS[0]), *((v, v) for v in VIEWS[1:])]:
                seen.setdefault(label, {}).setdefault(store, []).append(visit(store, view))
    print(f"{'':20}{SIZES[0]:>10,} runs{SIZES[1]:>12,} runs  ratio")
    for label, visits in seen.items():
        (few, few_bytes), (many, many_bytes) = (map(median, zip(*visits[store], strict=True)) for store in stores)
        sent = f"{few_bytes / 1000:.0f} and {many_bytes / 1000:.0f} kB"
        print(f"{label:20}{few:12.0f} ms{many:14.0f} ms{many / few:7.1f}  {sent}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["splits", store]:
            splits(Path(store))
        case ["page", store]:
            page(Path(store))
        case _:
            sys.exit(__doc__)
