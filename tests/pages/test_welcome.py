"""The empty app offers the coding agents' logs that it finds."""

from pathlib import Path

import pytest

from bloatscope.ui.access import TOKEN_VARIABLE
from tests.support.agent_homes import lay_out_home
from tests.support.app import page_test
from tests.support.pages import labelled, text_of


@pytest.fixture(autouse=True)
def home(store):
    for agent in ("Gemini CLI", "Cursor"):
        lay_out_home(Path.home(), agent)


def offers(page):
    assert not page.exception
    return [button.label for button in page.button if button.label.startswith("Load ")]


def test_nothing_is_loaded_until_one_agent_is_chosen(store):
    page = page_test("runs")
    assert offers(page) == ["Load Gemini CLI", "Load Cursor"]
    assert store.rows("SELECT format FROM runs") == []
    labelled(page.button, "Load Cursor").click().run()
    assert store.rows("SELECT format FROM runs") == [{"format": "cursor"}]
    assert "1 run" in text_of(page)


def test_a_shared_server_offers_none(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "a-long-enough-token-for-a-test")
    page = page_test("runs")
    assert labelled(page.button, "Try the demo")
    assert offers(page) == []
