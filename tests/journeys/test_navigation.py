"""Every view has an address, the Back button returns to it, and the keyboard is enough."""

import re

import pytest
from playwright.sync_api import expect

from bloatscope.store import Store
from tests.support.app import bloatscope, running_app
from tests.support.browser import call_input, call_number, open_tab, run_links, settle, visit
from tests.support.runs import jsonl
from tests.support.stories import cancellation, chat, stored


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("navigation") / "store.duckdb"
    stored(Store(db), cancellation(), chat("long", text="word " * 5000 + "THE-END"))
    return db


@pytest.fixture(scope="module")
def url(db):
    with running_app(db) as url:
        yield url


def test_back_retraces_each_step(page, url):
    visit(page, f"{url}/?q=cancellation")
    expect(run_links(page)).to_have_count(1)
    run_links(page).first.press("Enter")
    expect(call_number(page)).to_have_value("5")
    settle(page)
    page.keyboard.press("ArrowLeft")
    expect(call_number(page)).to_have_value("4")
    open_tab(page, "Changes")
    expect(page.get_by_text("Since call 3")).to_be_visible()

    page.go_back()
    expect(call_input(page)).to_be_visible()
    page.go_back()
    expect(call_number(page)).to_have_value("5")
    page.go_back()
    expect(page.get_by_label("Search runs")).to_have_value("cancellation")


def test_a_click_on_a_bar_picks_its_call(page, url):
    visit(page, f"{url}/inspector?run=cancellation&call=5")
    page.get_by_role("img", name="Input tokens of each call").click(position={"x": 40, "y": 60})
    expect(call_number(page)).to_have_value("1")
    expect(page).to_have_url(re.compile("call=1"))
    expect(call_input(page).locator("del")).to_have_count(0)


def test_a_long_block_opens_in_full(page, url):
    visit(page, f"{url}/inspector?run=long&call=1")
    expect(call_input(page)).not_to_contain_text("THE-END")
    call_input(page).get_by_role("button", name="Open in full").click()
    expect(call_input(page)).to_contain_text("THE-END")


def test_a_dismissed_highlight_goes_and_can_come_back(page, url):
    visit(page, f"{url}/inspector?run=cancellation&call=4&view=Facts")
    page.get_by_role("button", name="Wrong?").click()
    page.get_by_role("button", name="Dismiss: pending → cancelled").click()
    expect(page.get_by_text("1 dismissed change")).to_be_visible()
    open_tab(page, "Input")
    expect(call_input(page).locator("del")).to_have_count(0)

    open_tab(page, "Facts")
    page.get_by_text("1 dismissed change").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_role("button", name="Wrong?")).to_be_visible()
    open_tab(page, "Input")
    expect(call_input(page).locator("del")).to_have_text(["pending"])


def test_a_load_from_the_terminal_appears_in_the_open_app(page, url, db, tmp_path):
    visit(page, url)
    (log := tmp_path / "late.jsonl").write_bytes(jsonl([chat("latecomer")]))
    assert bloatscope("load", log, "--db", db).returncode == 0
    expect(run_links(page).filter(has_text="latecomer")).to_be_visible()
    assert "latecomer" in bloatscope("sql", "SELECT name FROM runs", "--db", db).stdout
