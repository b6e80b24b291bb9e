"""Find a run by what was said in it, and lay a failed run beside one that succeeded."""

import gzip
import json
import re

from playwright.sync_api import expect

from bloatscope.demo import load_demo
from bloatscope.store import Store
from tests.support.app import running_app
from tests.support.browser import call_input, open_tab, run_links, settle, visit
from tests.support.runs import shared
from tests.support.stories import stored


def search(page, phrase):
    page.get_by_label("Search runs").fill(phrase)
    page.get_by_label("Search runs").press("Enter")


def test_on_real_runs(page, tmp_path):
    store = Store(tmp_path / "store.duckdb")
    for name in ("gpt-4.1-retail", "gpt-4.1-sft-retail"):
        results = json.loads(gzip.decompress(shared(f"corpus/tau2-bench/{name}.json.gz").read_bytes()))
        results["simulations"] = [one for one in results["simulations"] if one["task_id"] in ("17", "18")]
        stored(store, results | {"id": results["simulations"][0]["id"]})
    with running_app(store.path) as url:
        visit(page, url)
        expect(run_links(page)).to_have_count(4)
        search(page, "I changed my mind")
        expect(run_links(page)).to_have_text(["retail task 18"])
        expect(page.get_by_text("User: I changed my mind. Can I exchange the office chair")).to_be_visible()
        run_links(page).press("Enter")
        expect(call_input(page).locator("mark", has_text="I changed my mind")).to_be_in_viewport()

        # The customer writes "don’t".
        visit(page, f"{url}/?q=don't remember my email&outcome=failure")
        run_links(page).click()
        page.get_by_role("link", name="Compare with a success").click()
        expect(page.get_by_text("Grader: The database did not end as it should.")).to_be_visible()
        expect(page.get_by_text("Only B uses exchange_delivered_order_items.")).to_be_visible()
        steps = page.get_by_role("table", name="Steps")
        step = steps.get_by_role("button", name="25 Only B")
        expect(step).to_be_in_viewport()
        step.press("Enter")
        expect(steps).to_contain_text('"status": "exchange requested"')
        expect(step).to_be_focused()

        page.reload()
        steps.get_by_role("link", name="Open call 12").click()
        expect(page).to_have_url(re.compile("inspector.*call=12"))
        page.go_back()
        open_tab(page, "Failed checks")
        expect(page.get_by_text("The agent did not call exchange_delivered_order_items")).to_be_visible()


def test_on_the_demo(page, tmp_path):
    store = Store(tmp_path / "store.duckdb")
    load_demo(store, only=["old-address"])
    with running_app(store.path) as url:
        visit(page, url)
        page.get_by_role("checkbox", name="Tick this page").press("Space")
        page.get_by_role("link", name="Compare side by side").press("Enter")
        page.get_by_role("button", name="They first part at step 4").press("Enter")
        expect(page.get_by_role("button", name="4 Other result", exact=True)).to_have_attribute("aria-expanded", "true")
        open_tab(page, "Tools")
        expect(page.get_by_role("row", name="get_order")).to_contain_text("failed)")
        open_tab(page, "Setup")
        expect(page.get_by_role("table", name="Setup")).to_contain_text("issue_refund")

        visit(page, url)
        search(page, "7 priory gardens")
        expect(page.get_by_role("table", name="Runs").locator("mark").first).to_have_text("7 Priory Gardens")
        page.get_by_role("spinbutton", name="year").first.click()
        page.keyboard.type("20010101")
        page.get_by_role("spinbutton", name="year").last.focus()
        page.keyboard.type("20010102")
        page.keyboard.press("Escape")
        expect(page).to_have_url(re.compile("from=2001-01-01&to=2001-01-02"))
        expect(page.get_by_text("No run fits")).to_be_visible()
        settle(page)
