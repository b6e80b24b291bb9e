"""Someone reads a long run: by its outline, by a search, and by keyboard."""

import re

import pytest
from playwright.sync_api import expect

from bloatscope.demo import load_demo
from bloatscope.store import Store
from tests.support.app import bloatscope, running_app
from tests.support.browser import call_input, call_number, open_tab, settle, visit
from tests.support.runs import shared
from tests.support.stories import chat, stored


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("reading") / "store.duckdb"
    load_demo(Store(db), only=["old-address"])
    stored(Store(db), chat("spare"), chat("spare-2", text="Another"))
    return db


@pytest.fixture(scope="module")
def url(db):
    with running_app(db) as url:
        yield url


def lines(page, name="Outline"):
    return page.get_by_role("navigation", name=name).get_by_role("link")


def search(page, words):
    page.get_by_role("searchbox", name="Search this run").fill(words)
    page.keyboard.press("Enter")


def test_the_demo_by_keyboard(page, url):
    visit(page, f"{url}/inspector?run=old-address&call=4")
    page.get_by_role("searchbox", name="Search this run").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(call_number(page)).to_have_value("5")
    order = call_input(page).locator(".bs-focus")
    expect(order).to_contain_text("9 of 120 values used")
    expect(order.locator(".bs-used").first).to_be_in_viewport()
    order.get_by_role("button", name="Fold").press("Enter")
    expect(order.get_by_role("button", name="Open in full")).to_be_focused()
    expect(page).to_have_url(re.compile("fold="))

    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(call_number(page)).to_have_value("8")
    expect(call_input(page).get_by_text("New in this call")).to_be_in_viewport()

    search(page, "I’m at my sister’s")
    expect(lines(page, "Matches")).to_have_text([re.compile("Call 23 · User")])
    lines(page, "Matches").press("Enter")
    expect(call_input(page).locator(".bs-match")).to_be_in_viewport()
    page.reload()
    expect(call_number(page)).to_have_value("23")
    expect(call_input(page).locator(".bs-match")).to_have_text("I'm at my sister's")


def test_deleting_asks_first_and_back_opens_no_other_run(page, url):
    visit(page, f"{url}/inspector?run=spare")
    open_tab(page, "Changes")
    for answer in ("Keep it", "Delete"):
        page.get_by_role("button", name="About this run").click()
        page.get_by_role("button", name="Delete this run").click()
        page.get_by_role("dialog").get_by_role("button", name=answer, exact=True).click()
        settle(page)
    expect(page.get_by_text("You deleted this run.")).to_be_visible()
    # The name is now a prefix of another run's.
    page.go_back()
    settle(page)
    expect(page).to_have_url(f"{url}/inspector?run=spare")
    expect(page.get_by_text("You deleted this run.")).to_be_visible()
    page.get_by_role("link", name="Choose from all runs").click()
    expect(page.get_by_role("table", name="Runs").get_by_role("link")).to_have_text(["spare-2"])


def test_a_real_session_with_a_sub_agent_and_a_compaction(page, url, db):
    log = shared("corpus/claude-code/compaction-subagent-progress.jsonl.gz")
    assert bloatscope("load", log, "--db", db).returncode == 0
    visit(page, f"{url}/inspector?run=3ae3ab59&call=40")
    expect(call_input(page).get_by_text("New in this call")).to_be_in_viewport()

    lines(page).filter(has_text="Sub-agent, 10 calls").click()
    expect(call_number(page)).to_have_value("69")
    expect(call_input(page).get_by_text("I need to understand how existing unit tests work")).to_be_in_viewport()

    lines(page).filter(has_text="Compacted").click()
    expect(call_number(page)).to_have_value("79")
    open_tab(page, "Changes")
    expect(page.get_by_role("region", name="Changes").get_by_role("article").first).to_contain_text(
        "Summary of earlier"
    )

    search(page, "can you BUILD it  setting the version")
    lines(page, "Matches").filter(has_text="Call 47 · User").click()
    expect(call_number(page)).to_have_value("47")
    expect(call_input(page).locator(".bs-match")).to_be_in_viewport()
    page.go_back()
    expect(call_number(page)).to_have_value("79")
