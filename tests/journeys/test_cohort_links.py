"""A link to Cohorts shows the view that was on the screen, and nothing on it is cut off."""

import re

from playwright.sync_api import expect

from bloatscope.cohorts.selection import read_cohorts
from tests.support.app import running_app
from tests.support.browser import open_tab, settle, visit
from tests.support.cohorts import confounded, stored


def test_more_keeps_within_and_a_link_keeps_the_page_of_runs(store, page):
    stored(store, confounded())
    with running_app(store.path) as url:
        visit(page, f"{url}/cohorts")
        page.get_by_role("button", name="Compare within each model").click()
        expect(page).to_have_url(re.compile("within=model"))
        settle(page)
        open_tab(page, "Growth")
        page.get_by_role("button", name="More").click()
        settle(page)
        expect(page.get_by_test_id("stPopoverBody").get_by_text("Model", exact=True)).to_be_visible()
        page.get_by_label("Save this comparison as").fill("Like with like")
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_text("1 saved comparison")).to_be_visible()
        assert read_cohorts(store)["Like with like"].within == ("model",) and "within=model" in page.url
        page.keyboard.press("Escape")

        listed = page.locator(".st-key-runs-growth")
        first_page = listed.get_by_role("link").all_inner_texts()
        listed.get_by_role("button", name=re.compile(r"\b2$")).click()
        expect(page).to_have_url(re.compile("page=2"))
        settle(page)
        second_page = listed.get_by_role("link").all_inner_texts()
        visit(page, page.url)
        assert listed.get_by_role("link").all_inner_texts() == second_page != first_page

        open_tab(page, "All measures")
        assert "page=" not in page.url
        verdict = page.get_by_test_id("stTable").get_by_text("Verdict").locator("xpath=ancestor::th").bounding_box()
        assert verdict["x"] + verdict["width"] <= 1440
