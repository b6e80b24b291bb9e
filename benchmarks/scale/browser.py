"""Chromium with a stopwatch, and the servers that it visits."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from tests.support.app import CHROMIUM, CHROMIUM_FLAGS, free_port, served

PATIENCE_MS = 300_000
_EMPTY_APP = """import streamlit as st
def show():
    st.header("Stock"), st.text_input("A"), st.selectbox("B", "ab"), st.segmented_control("C", "ab"), st.button("D")
    st.popover("E"), st.download_button("F", ""), st.tabs(["G", "H"]), st.html("<p>I</p>")
if "stock" in st.query_params:
    st.navigation([st.Page(show, title=name, url_path=name) for name in "abcdefg"], position="top").run()
else:
    st.text(st.number_input("Call", 0) if st.query_params else "Empty")
"""


@contextmanager
def open_browser() -> Iterator[Page]:
    if not CHROMIUM:
        raise RuntimeError("These rows need Chromium on PATH, or CHROMIUM set to its executable.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(path=Path(__file__).with_name("stopwatch.js"))
        yield page


@contextmanager
def serve_empty_app(folder: Path) -> Iterator[str]:
    """Yields the address of a Streamlit page of one word. `?box=1` gives a box named Call, and `?stock=1` widgets."""
    (script := folder / "empty.py").write_text(_EMPTY_APP, encoding="utf-8")
    url = f"http://127.0.0.1:{(port := free_port())}"
    settings = {
        "server.address": "127.0.0.1",
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "logger.hideWelcomeMessage": "true",
        "browser.gatherUsageStats": "false",
        "runner.postScriptGC": "false",
        "runner.magicEnabled": "false",
    }
    command = [sys.executable, "-m", "streamlit", "run", script, *(f"--{key}={it}" for key, it in settings.items())]
    with served(command, f"{url}/_stcore/health", cwd=folder):
        yield url


def time_visit(page: Page, url: str) -> float:
    page.goto(url)
    return time_settling(page)


def time_settling(page: Page) -> float:
    """Returns the seconds from the page's start, or from the last press of Enter, until its content stood still."""
    seconds = page.wait_for_function("() => secondsToSettle()", polling=100).json_value()
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return float(seconds)


def time_until(page: Page, shown: str, gone: str | None = None) -> float:
    """Returns the seconds from the same start until the page has one text, and no longer has the other."""
    found = page.wait_for_function("(texts) => secondsUntil(...texts)", arg=[shown, gone], polling=50)
    return float(found.json_value())
