import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from bloatscope.loading.loader import load
from bloatscope.store import Store
from ingest.options import Options
from tests.support.app import CHROMIUM, CHROMIUM_FLAGS
from tests.support.logs import written

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    # Shrinking an example that opens a store takes minutes. SHRINK=1 asks for it.
    phases=list(Phase) if os.environ.get("SHRINK") else [Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
_MAIN = sys.modules["__main__"]
_QUICK_FOLDERS = {"facts", "findings", "formats", "ingest", "inspection", "tokens", "trims", "cohorts", "replay"}
_SLOW_FIXTURES = {"store", "browser", "tmp_path_factory"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in _QUICK_FOLDERS and _SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """AppTest leaves its script as `__main__`, which any process that a later test starts would run again."""
    monkeypatch.setitem(sys.modules, "__main__", _MAIN)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, which pages and commands also use."""
    path = tmp_path / "store.duckdb"
    monkeypatch.setenv("BLOATSCOPE_DB", str(path))
    # The empty app looks for agents' logs in the home folder.
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    return Store(path)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH (set CHROMIUM to its executable)")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


@pytest.fixture
def load_as(store, tmp_path):
    """Writes records to a file of that name, and loads it with these options."""

    def load_as(name, records, **options):
        report = load(store, [written(tmp_path / "logs" / name, records)], Options(**options))
        assert not report.refused, report.problems
        return report

    return load_as
