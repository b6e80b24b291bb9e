"""Draws the manual's pictures from the demo. Run it with `make screenshots`."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import ViewportSize, expect, sync_playwright

from bloatscope.demo import load_demo
from bloatscope.store import Store
from tests.support.app import CHROMIUM, CHROMIUM_FLAGS, bloatscope, running_app
from tests.support.browser import visit

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"
VIEWPORT = ViewportSize(width=1440, height=940)
VIEWS = {
    "inspector": "inspector?run=old-address&call=31",
    "runs": "",
    "search": "?q=my+sister",
    "diff": "diff?a=forgotten-rule&b=forgotten-rule-healthy",
    "replay": "replay?run=old-address&call=31&trim=drop-superseded&trim=drop-unused-tools",
    "cohorts": "cohorts",
    "experiments": "experiments",
}


def main() -> None:
    if not CHROMIUM:
        sys.exit("Chromium is not on PATH. Set CHROMIUM to its executable.")
    expect.set_options(timeout=90_000)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        load_demo(store := Store(Path(scratch) / "demo.duckdb"))
        # Else the first page would show the plan's progress bar.
        bloatscope("plan", "--db", store.path)
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport=VIEWPORT)
        with running_app(store.path) as url:
            for name, path in VIEWS.items():
                visit(page, f"{url}/{path}")
                page.screenshot(path=FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
