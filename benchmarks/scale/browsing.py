"""The rows that are measured in Chromium."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, expect

from benchmarks.scale import traffic, workload
from benchmarks.scale.bench import Bench, Result
from benchmarks.scale.browser import PATIENCE_MS, open_browser, serve_empty_app, time_settling, time_until, time_visit
from benchmarks.scale.copies import copy_store
from bloatscope.store import Store
from tests.support.app import running_app
from tests.support.browser import call_input, call_number

PAGES = {
    "Runs": "",
    "search": "?q=gift+card",
    "Inspector": "inspector?run=run-7&call=5",
    "Replay": "replay?run=run-7&call=5",
    "Cohorts": "cohorts",
    "Experiments": "experiments",
    "Load": "load",
    "Settings": "settings",
}
_WHOLE_SEARCH = "whole search"
_BUSY_PAGES = ("Runs", "Inspector", "Cohorts")
_PICKS = 5
_MILLION_TOKENS = 3_100_000
"""In characters of tool results."""
Seconds = dict[str, float]


def pages(bench: Bench) -> Iterator[Result]:
    (large, origin), (small, _) = (copy_store(bench, runs) for runs in (100 * bench.runs, bench.runs // 10))
    with open_browser() as page:
        with serve_empty_app(bench.folder) as url:
            empty, stock = (_time_warm(page, f"{url}{query}", bench.repeats) for query in ("", "?stock=1"))
        first, later, clicked = _browse(page, large, bench.repeats)
        small_first, small_later, _ = _browse(page, small, bench.repeats)
    sizes = f"{100 * bench.runs:,} runs ({origin}) against {bench.runs // 10:,}"
    searched = {_WHOLE_SEARCH: first.pop(_WHOLE_SEARCH)}
    yield _worst(f"Each page, the plan and a search's first hits, first visit, {sizes}", first, small_first, 2)
    yield _worst("The same, later visits", later, small_later, 2)
    yield _worst("The same, a new search read to its end", searched, small_first, 2)
    what = f"Later visits to the larger store, against an empty page (one of stock widgets takes {stock:.2f} s)"
    yield _worst(what, later, dict.fromkeys(later, empty), 1.5)
    yield _worst("The same, by the navigation bar", clicked, dict.fromkeys(clicked, empty), 1.5)


def picking(bench: Bench) -> Iterator[Result]:
    shapes = {"short": (20, 0), "long": (2000, 0), "large": (20, _MILLION_TOKENS)}
    log = bench.folder / "picking"
    workload.write(log, (workload.run_to_browse(bench.sources, name, *shape) for name, shape in shapes.items()))
    store = bench.store(log)
    (large,) = store.rows("SELECT peak_tokens FROM runs WHERE name = 'large'")
    titles = {"short": "20 calls", "long": "2,000 calls", "large": f"{large['peak_tokens']:,} tokens"}
    seconds = {}
    with open_browser() as page:
        with serve_empty_app(bench.folder) as url:
            empty = _time_warm(page, url, bench.repeats)
            time_visit(page, f"{url}?box=1")
            box = median(_pick(page, number) for number in range(1, 1 + _PICKS))
        with running_app(store.path) as url:
            for name, (calls, _) in shapes.items():
                seconds[titles[name]] = _pick_last_calls(page, f"{url}/inspector?run={name}", calls)
    what = f"Picking a call, against opening an empty page (a number picked on that page takes {box:.2f} s)"
    yield _worst(what, seconds, dict.fromkeys(seconds, empty), 1.5)
    short = seconds.pop(titles["short"])
    yield _worst("Picking a call in a very long run, against 20 calls", seconds, dict.fromkeys(seconds, short), 3)


def busy_store(bench: Bench) -> Iterator[Result]:
    store, origin = copy_store(bench, 100 * bench.runs)
    with open_browser() as page, running_app(store.path) as url:

        def visit_each() -> Seconds:
            return _visit_again(page, url, _BUSY_PAGES, bench.repeats)

        _wait_for_plan(page, url)
        _visit_again(page, url, _BUSY_PAGES, 1)
        idle = visit_each()
        with store.reading():
            yield _worst("A page while another process holds the store to read, against idle", visit_each(), idle, 1.5)
        with traffic.keep_loading(bench, store):
            loading = visit_each()
        yield _worst(f"A page during a load into {100 * bench.runs:,} runs ({origin}), against idle", loading, idle, 2)
        with traffic.keep_sending(bench, url):
            live = visit_each()
        yield _worst("A page while two runs a second arrive live, against idle", live, idle, 2)


def first_sight(bench: Bench) -> Iterator[Result]:
    with open_browser() as page:
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder, running_app(Path(folder, "demo.duckdb")) as url:
            time_visit(page, url)
            page.get_by_role("button", name="Try the demo").press("Enter")
            # The reply is the last part of the page to be drawn.
            shown = "stale: by then 7 Priory Gardens"
            early, whole = time_until(page, shown), time_until(page, shown, "Loading the")
        yield _worst("“Try the demo”: the incident on screen, against the whole demo", {"": early}, {"": whole}, 0.5)
        with running_app(copy_store(bench, bench.runs // 10)[0].path) as url:
            time_visit(page, f"{url}/load")
            page.goto(f"{url}/experiments")
            early, whole = time_until(page, "So far"), time_until(page, "Estimated over every call")
        yield _worst("Experiments: the first advice, against the last", {"": early}, {"": whole}, 0.5)


def _browse(page: Page, store: Store, repeats: int) -> tuple[Seconds, Seconds, Seconds]:
    """Times the first visit to each page, with the server's caches empty, and later ones by address and by link."""
    with running_app(store.path) as url:
        time_visit(page, f"{url}/load")
        page.goto(url)
        # A progress bar keeps a plan or a search moving, so the page counts as drawn once it lists runs.
        first = {"Runs": time_until(page, "run-"), "plan": time_until(page, "Savings plan", "Working out")}
        page.goto(f"{url}/{PAGES['search']}")
        first |= {"search": time_until(page, "run-"), _WHOLE_SEARCH: time_until(page, "run-", "Still searching")}
        first |= {name: time_visit(page, f"{url}/{path}") for name, path in PAGES.items() if name not in first}
        later = _visit_again(page, url, PAGES, repeats)
        names = [name for name in PAGES if name != "search"]
        rounds = [{name: _follow_link(page, name) for name in names} for _ in range(1 + repeats)]
        return first, later, {name: median(seconds[name] for seconds in rounds[1:]) for name in names}


def _time_warm(page: Page, url: str, repeats: int) -> float:
    return median([time_visit(page, url) for _ in range(1 + 2 * repeats)][1:])


def _follow_link(page: Page, name: str) -> float:
    page.get_by_role("banner").get_by_role("link", name=name).press("Enter")
    return time_settling(page)


def _wait_for_plan(page: Page, url: str) -> None:
    page.goto(url)
    time_until(page, "Savings plan", "Working out")


def _visit_again(page: Page, url: str, names: Iterable[str], repeats: int) -> Seconds:
    return {name: median(time_visit(page, f"{url}/{PAGES[name]}") for _ in range(repeats)) for name in names}


def _pick_last_calls(page: Page, url: str, calls: int) -> float:
    """The median over the run's last calls. Fails unless the very end of the last input can be reached."""
    time_visit(page, f"{url}&call={calls}")
    folded = call_input(page).get_by_role("article").last.get_by_role("button", name="Open in full")
    if folded.count():
        folded.click()
    expect(call_input(page)).to_contain_text(workload.END_MARK, timeout=PATIENCE_MS)
    seconds = []
    for number in range(calls - _PICKS, calls):
        seconds.append(_pick(page, number))
        if f"call={number}" not in page.url:
            raise RuntimeError(f"Call {number} was not picked: {page.url}")
    return median(seconds)


def _pick(page: Page, number: int) -> float:
    call_number(page).fill(str(number))
    call_number(page).press("Enter")
    return time_settling(page)


def _worst(what: str, seconds: Mapping[str, float], bases: Mapping[str, float], most: float) -> Result:
    ratios = {name: seconds[name] / bases[name] for name in seconds}
    ranked = sorted(ratios, key=ratios.__getitem__, reverse=True)
    basis = ", ".join(f"{name} {seconds[name]:.2f} s / {bases[name]:.2f} s".strip() for name in ranked)
    return Result(what, ratios[ranked[0]], "×", most, basis)
