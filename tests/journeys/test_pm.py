"""A PM wants to know why runs fail more with one model or workflow, and a chart for a slide."""

import re

from PIL import Image
from playwright.sync_api import expect

from bloatscope.demo import load_demo
from tests.support.app import running_app
from tests.support.browser import call_input, settle, visit
from tests.support.cohorts import load_tau2


def compare_by(page, url, field):
    """Three clicks."""
    visit(page, url)
    page.get_by_role("link", name="Cohorts").first.click()
    expect(page.get_by_role("tab", name="Overview")).to_be_visible()
    settle(page)
    page.get_by_role("combobox", name="Compare by").click()
    page.get_by_role("option", name=field, exact=True).click()


def take_slide(page):
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Image for a slide").first.click()
    with Image.open(download.value.path()) as image:
        assert image.format == "PNG" and image.width > 1800
        assert len(image.getcolors(1 << 24)) > 100
    return download.value.suggested_filename


def follow_a_bar_to_its_run(page, bar, run_name):
    page.locator(f'[role="graphics-symbol"][aria-label*="Runs in: {bar}"]').last.click()
    expect(page).to_have_url(re.compile("mark=" + re.match(r"\w+", bar)[0]))
    settle(page)
    listed = page.locator("[class*=st-key-runs-]").first.get_by_role("link")
    name = re.search(run_name, listed.first.inner_text())[0]
    listed.first.click()
    expect(page).to_have_url(re.compile(r"/inspector\?run=\w+&call=\d+"))
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect(call_input(page)).to_be_visible()
    page.go_back()
    expect(listed.first).to_contain_text(name)


def test_on_tau2_results(store, page):
    load_tau2(store, "gpt-4.1-retail", "gpt-4o-airline", "claude-sonnet-4-5-airline")
    with running_app(store.path) as url:
        compare_by(page, url, "Model")
        expect(page.get_by_text("The groups differ in domain")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Why do runs of azure/gpt-4o").first.click()
        expect(page.get_by_text("typically 6,204 against 4,436")).to_be_visible()
        assert take_slide(page) == "what-a-typical-call-is-made-of.png"
        follow_a_bar_to_its_run(page, "Successful: tool results", r"airline task \d+")


def test_on_the_demo(store, page):
    load_demo(store, only=["cohorts"])
    with running_app(store.path) as url:
        compare_by(page, url, "Workflow")
        expect(page.get_by_text("Runs with workflow v2 succeed less often")).to_be_visible()
        expect(page.get_by_text(re.compile("v2 carry .*× more tool-result tokens per call"))).to_be_visible()
        expect(page.get_by_text("invented runs")).to_be_visible()
        settle(page)
        page.locator(".st-key-show-tool_result_tokens").get_by_role("button").click()
        expect(page.locator(".st-key-chart-distribution")).to_be_in_viewport(ratio=0.9)
        assert take_slide(page) == "tool-result-tokens-per-call.png"
        follow_a_bar_to_its_run(page, "v2", r"support-\d+")
