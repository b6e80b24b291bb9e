"""A PM finds a trim that looks cheap, checks it with a model, and follows a call that it broke into Replay."""

import csv
import re

from playwright.sync_api import expect

from bloatscope.experiments import sets
from tests.experiments.shop import HARMFUL, HARMLESS, reads_its_input, refunds, stock
from tests.support.app import running_app
from tests.support.browser import settle, visit
from tests.support.model_server import model_server


def test_from_the_chart_to_a_broken_call(store, page):
    stock(store, 8)
    sets.save_set(store, "refunds", refunds(store, 8))
    with model_server(reads_its_input) as server, running_app(store.path) as url:
        visit(page, f"{url}/experiments?set=refunds&trim={HARMFUL}&trim={HARMLESS}&pick={HARMLESS}")
        picked = page.locator(".st-key-picked-trim")
        expect(picked).to_contain_text("removes nothing that looks needed")
        page.locator(".vega-embed .mark-symbol.role-mark path[aria-label*='Mask old results']").click()
        expect(picked).to_contain_text("in 25% of calls (8 of 32)")
        page.go_back()
        expect(picked).to_contain_text("removes nothing that looks needed")
        page.go_forward()
        expect(picked).to_contain_text("in 25% of calls (8 of 32)")

        page.get_by_role("button", name="Check this trim with a model").click()
        page.get_by_role("button", name="Connect a model").click()
        page.get_by_text("Your own server").click()
        for label, text in (("Address", server.url), ("Model", "gpt-4.1")):
            page.get_by_role("textbox", name=label, exact=True).fill(text)
            page.keyboard.press("Enter")
            settle(page)
        page.keyboard.press("Escape")
        assert not server.requests
        page.get_by_role("button", name=re.compile(r"Ask the model · 32 requests · about \$")).click()
        expect(page.get_by_text("“Mask old results (keep 1)” makes replies worse.")).to_be_visible()
        expect(page.get_by_text("does not measure whether whole tasks still succeed")).to_be_visible()

        page.reload()
        with page.expect_download() as download:
            page.get_by_role("button", name="Every call as CSV").click()
        with download.value.path().open() as file:
            assert [row["broken"] for row in csv.DictReader(file)] == ["True"] * 8

        page.get_by_role("link", name=re.compile("call 4 of")).first.click()
        expect(page).to_have_url(re.compile(r"/replay\?saved="))
        expect(page.get_by_text("2 of 2 trimmed replies departed from the recorded action")).to_be_visible()
        assert len(server.requests) == 32
