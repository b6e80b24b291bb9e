"""The rows that are measured in Chromium."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.scale import workload
from benchmarks.scale.bench import Bench, Result
from bloatscope.store import Store
from tests.support.app import CHROMIUM, CHROMIUM_FLAGS, running_app
from tests.support.browser import call_input, call_number

PAGES = {
    "Runs": "",
    "Inspector": "inspector?run=run-7&call=5",
    "Replay": "replay?run=run-7&call=5",
    "Cohorts": "cohorts",
    "Experiments": "experiments",
    "Load": "load",
    "Settings": "settings",
}
_PATIENCE_MS = 300_000
_PICKS = 5
_MILLION_TOKENS = 3_100_000
"""In characters of tool results."""


def pages(bench: Bench) -> Iterator[Result]:
    sizes = (10 * bench.runs, bench.runs // 10)
    many, few = (_visits(bench.store(bench.log("calls", runs)), bench.repeats) for runs in sizes)
    for name in PAGES:
        what = f"{name} page, {sizes[0]:,} runs against {sizes[1]:,}"
        yield _ratio(f"{what}, first visit", many[name][0], few[name][0], 2)
        yield _ratio(f"{what}, later visits", median(many[name][1:]), median(few[name][1:]), 2)


def picking(bench: Bench) -> Iterator[Result]:
    shapes = {"short": (20, 0), "long": (2000, 0), "large": (20, _MILLION_TOKENS)}
    log = bench.folder / "picking"
    workload.write(log, (workload.run_to_browse(bench.sources, name, *shape) for name, shape in shapes.items()))
    store = bench.store(log)
    (large,) = store.rows("SELECT peak_tokens FROM runs WHERE name = 'large'")
    with _app(store) as (page, url):
        seconds = {name: _picks(page, f"{url}/inspector?run={name}", calls) for name, (calls, _) in shapes.items()}
    for name, run in (("long", "2,000 calls"), ("large", f"{large['peak_tokens']:,} tokens")):
        yield _ratio(f"Picking a call in a run of {run}, against 20 calls", seconds[name], seconds["short"], 3)


def _visits(store: Store, repeats: int) -> dict[str, list[float]]:
    """The first visit to each page finds the server's caches empty."""
    with _app(store) as (page, url):
        _visit(page, f"{url}/load")
        return {name: [_visit(page, f"{url}/{path}") for _ in range(1 + repeats)] for name, path in PAGES.items()}


def _picks(page: Page, url: str, calls: int) -> float:
    """The median over the run's last calls. Fails unless the very end of the last input can be reached."""
    _visit(page, f"{url}&call={calls}&page=9999")
    folded = call_input(page).get_by_role("article").last.get_by_role("button", name="Open in full")
    if folded.count():
        folded.click()
    expect(call_input(page)).to_contain_text(workload.END_MARK, timeout=_PATIENCE_MS)
    seconds = []
    for number in range(calls - _PICKS, calls):
        call_number(page).fill(str(number))
        call_number(page).press("Enter")
        seconds.append(_settled(page))
        if f"call={number}" not in page.url:
            sys.exit(f"Call {number} was not picked: {page.url}")
    return median(seconds)


def _visit(page: Page, url: str) -> float:
    page.goto(url)
    return _settled(page)


def _settled(page: Page) -> float:
    seconds = page.wait_for_function("() => secondsToSettle()", polling=250).json_value()
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return float(seconds)


@contextmanager
def _app(store: Store) -> Iterator[tuple[Page, str]]:
    if not CHROMIUM:
        sys.exit("These rows need Chromium on PATH, or CHROMIUM set to its executable.")
    with running_app(store.path) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(_PATIENCE_MS)
        page.add_init_script(path=Path(__file__).with_name("stopwatch.js"))
        yield page, url


def _ratio(what: str, seconds: float, base: float, most: float) -> Result:
    return Result(what, seconds / base, "×", most, f"{seconds:.2f} s against {base:.2f} s")
