import re

import pytest

from bloatscope.cohorts.selection import saved_cohorts
from bloatscope.demo import load_demo
from tests.support.app import page_test, running_app
from tests.support.cohorts import load_tau2, lookup, planted, stored
from tests.support.pages import labelled, text_of

VIEWS = ("Overview", "Growth", "Distributions", "Findings", "As the window fills", "Trends", "Tools", "All measures")


def test_it_opens_on_failed_against_successful_runs(store):
    stored(store, planted())
    shown = text_of(page_test("cohorts"))
    assert re.search(r"Failed runs carry \d\.\d× more tool-result tokens per call", shown)
    assert "These are associations" in shown


@pytest.mark.parametrize("runs", ["one with no outcome", "usage only", "incident"])
def test_every_view_copes_with_very_little(store, runs):
    if runs == "incident":
        load_demo(store, only=["vendor-payloads", "old-address"])
    elif runs == "usage only":
        stored(store, [{"request": {"messages": []}, "response": {"choices": [], "usage": {"prompt_tokens": 0}}}])
    else:
        stored(store, [lookup("alone", 5, model="unheard-of")])
    for view in VIEWS:
        assert ("Too few runs" if runs == "incident" else "has an outcome yet") in text_of(
            page_test("cohorts", view=view)
        )


def test_menus_write_the_url_and_a_saved_comparison_restores_it(store):
    stored(store, planted())
    page = page_test("cohorts").selectbox("url-by").select("shift").run()
    assert "No difference found" in text_of(page)
    page.text_input("cohort-name").input("Shifts")
    labelled(page.button, "Save").click().run()
    assert saved_cohorts(store)["Shifts"].by == "shift"
    reopened = labelled(page_test("cohorts").button, "Shifts").click().run()
    assert labelled(reopened.selectbox, "Compare by").value == "shift"


def test_a_link_that_no_longer_fits_says_why_and_offers_a_way_on(store):
    stored(store, planted(2))
    page = page_test("cohorts", where="team=gone", page="9" * 30, mark="none", view="none")
    assert "No run has a field or a tag called “team”" in text_of(page)
    assert "Too few runs" in text_of(labelled(page.button, "Start again").click().run())


def test_a_click_on_a_chart_leads_to_a_run(store, page):
    from playwright.sync_api import expect

    stored(store, planted())
    with running_app(store.path) as url:
        page.goto(f"{url}/cohorts")
        page.locator('[aria-roledescription="bar"][aria-label*="Successful: tool results"]').click()
        expect(page).to_have_url(re.compile("mark=Successful"))
        page.get_by_role("link", name=re.compile("success-")).first.click()
        expect(page).to_have_url(re.compile(r"/inspector\?run=\w+&call=2"))
        expect(page.get_by_role("heading", name=re.compile("success-"))).to_be_visible()
        page.go_back()
        expect(page.get_by_role("link", name=re.compile("success-")).first).to_be_visible()


def test_a_pm_learns_why_one_model_fails_more_and_takes_a_chart_away(store, page):
    from playwright.sync_api import expect

    load_tau2(store, "gpt-4.1-retail", "gpt-4o-airline", "claude-sonnet-4-5-airline")
    with running_app(store.path) as url:
        page.goto(url)
        page.get_by_role("link", name="Cohorts").first.click()
        page.get_by_role("combobox", name="Compare by").click()
        page.get_by_role("option", name="Model").click()
        expect(page.get_by_text("The groups differ in domain")).to_be_visible()
        page.get_by_role("button", name=re.compile("Why do runs of azure/gpt-4o.* fail")).first.click()
        expect(page.get_by_text("typically 6,204 against 4,436")).to_be_visible()
        expect(page.get_by_role("button", name="Image for a slide")).to_have_count(1)
        with page.expect_download() as download:
            page.get_by_role("button", name="Image for a slide").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")
