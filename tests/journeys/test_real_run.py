"""A real tau2-bench run: load it, open a call by its address, and replay it trimmed."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.app import bloatscope, running_app
from tests.support.browser import call_input, call_number, settle, visit
from tests.support.runs import shared


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder, db = shared("corpus/tau2-bench"), tmp_path_factory.mktemp("retail") / "store.duckdb"
    loaded = bloatscope("load", folder / "gpt-4.1-retail.json.gz", "--tools", folder / "tools/retail.json", "--db", db)
    assert loaded.returncode == 0, loaded.stderr
    return db


def rows(db, query):
    return json.loads(bloatscope("sql", query, "--json", "--db", db).stdout)


def test_from_the_command_line(db):
    totals = rows(db, "SELECT count(*) AS runs, sum(calls) AS calls, sum(input_tokens) AS tokens FROM runs")
    assert totals == [{"runs": 40, "calls": 476, "tokens": 2_425_565}]
    facts = rows(db, "SELECT key, old, new FROM facts JOIN runs USING (run_id) WHERE name LIKE '50f23490%'")
    assert any("#W9373487" in fact["key"] and (fact["old"], fact["new"]) == ("pending", "cancelled") for fact in facts)

    trims = ("--trim", "drop-unused-tools", "--trim", "drop-superseded", "--trim", "mask-results:keep=3")
    replay = json.loads(
        bloatscope("replay", "50f23490", "--call", 17, *trims, "--dry-run", "--json", "--db", db).stdout
    )
    assert [len(replay[side]["request"]["tools"]) for side in ("original", "trimmed")] == [16, 5]
    assert replay["trimmed"]["tokens"] < replay["original"]["tokens"]


def test_in_the_browser(db, page):
    with running_app(db) as url:
        visit(page, url)
        expect(page.get_by_text("40 runs made 476 calls and sent 2,425,565 input tokens")).to_be_visible()

        visit(page, f"{url}/inspector?run=50f23490&call=17")
        expect(call_number(page)).to_have_value("17")
        for source in ("System", "Tools", "History", "Tool results"):
            expect(page.get_by_test_id("stButtonGroup").filter(has_text="Tokens by source")).to_contain_text(source)
        expect(call_input(page)).to_contain_text("11 of 16 unused")
        struck = page.locator("del", has_text="pending")
        order = call_input(page).locator("article", has_text="#W9373487").filter(has=struck).first
        expect(order).to_contain_text("→ cancelled")

        page.locator(".st-key-finding-unused-tool").get_by_role("link", name="Replay without this").click()
        # Only the one goes that none of the 40 runs calls.
        expect(page.get_by_text("15 tool schemas unchanged")).to_be_visible()
        expect(page.locator(".rp-total")).to_have_count(2)
        settle(page)
