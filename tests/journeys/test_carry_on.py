"""Someone has a fix for one call, and wants to know whether the whole task would have been saved."""

from playwright.sync_api import expect

from bloatscope.demo import load_demo
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, ships_and_confirms
from tests.support.app import running_app
from tests.support.browser import call_input, run_links, settle, visit
from tests.support.model_server import model_server


def test_the_old_address_incident_is_carried_on_to_its_end_on_both_sides(page, store):
    load_demo(store, only=["old-address"])
    with (
        model_server(ships_and_confirms) as model,
        running_app(store.path, env={"BLOATSCOPE_ENDPOINT": model.url}) as address,
    ):
        visit(page, f"{address}/replay?run=old-address&call=31&trim=drop-superseded")
        page.get_by_role("button", name="Carry on").first.click()
        original, trimmed = page.locator(".st-key-path-original"), page.locator(".st-key-path-trimmed")
        expect(original).to_contain_text("Reached the end of the run")
        expect(original).to_contain_text("0 of 5 paths good")
        expect(trimmed).to_contain_text("Ended at a call that the recording cannot answer")

        page.get_by_role("textbox", name="Result of this call").fill('{"shipment_id": "SH-880001"}')
        page.get_by_role("button", name="Go on").click()
        expect(trimmed).to_contain_text("Reached the end of the run")
        expect(trimmed).to_contain_text("First departs from the recorded tool calls at step 1")
        expect(page.locator(".st-key-verdict")).to_contain_text("The trim helps: 0 of 5 trimmed paths")
        cells = page.get_by_role("table", name="Paths").get_by_role("cell")
        expect(cells).to_contain_text([OLD_ADDRESS, OLD_ADDRESS, NEW_ADDRESS, "SH-771904", "SH-771904", "SH-880001"])
        assert len(model.requests) == 20

        settle(page)
        trimmed.get_by_role("link", name="Open in the Inspector").click()
        expect(page.get_by_role("heading", name="Trimmed path 1")).to_be_visible()
        settle(page)
        expect(call_input(page)).to_contain_text("send the replacement lamp")
        expect(page.locator(".st-key-finding-stale-use")).to_have_count(0)
        visit(page, f"{address}/runs")
        expect(run_links(page).first).to_be_visible()
        expect(run_links(page).filter(has_text="path")).to_have_count(0)
