"""Someone on call hears "the agent used the old address", and wants the call, the cause, a tested fix and a link."""

from playwright.sync_api import expect

from bloatscope.demo import load_demo
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, ships_to_the_first_address
from tests.support.app import running_app
from tests.support.model_server import model_server


def test_from_a_stale_use_to_a_tested_fix_its_cause_and_a_ticket(page, store):
    load_demo(store, only=["old-address"])
    with (
        model_server(ships_to_the_first_address) as model,
        running_app(store.path, env={"BLOATSCOPE_ENDPOINT": model.url}) as address,
    ):
        page.goto(address)
        page.get_by_role("link", name="old-address", exact=True).first.click()
        finding = page.locator(".st-key-finding-stale-use")
        expect(finding).to_contain_text(OLD_ADDRESS)

        finding.get_by_role("link", name="Replay without this").click()
        expect(page.locator(".rp-inputs del").first).to_have_text(OLD_ADDRESS)
        assert not model.requests

        page.get_by_role("button", name="Run 5 × each side").click()
        verdict = page.locator(".st-key-verdict")
        expect(verdict).to_contain_text("The incident reproduced: 5 of 5")
        expect(verdict).to_contain_text("The trim helps: 0 of 5")
        expect(page.locator(".rp-reply mark")).to_have_text(NEW_ADDRESS)
        fix = page.locator(".st-key-receipt code").inner_text()

        page.get_by_role("button", name="Find the cause").click()
        expect(verdict).to_contain_text(f"The cause is in 1 place. User: “My delivery address is {OLD_ADDRESS}.”")

        page.get_by_role("button", name="For a ticket").click()
        ticket = page.locator("code", has_text="Recorded reply:")
        for part in ("Call 31 of old-address", "The trim helps", fix, "The cause is", page.url):
            expect(ticket).to_contain_text(part)

        sent = len(model.requests)
        colleague = page.context.new_page()
        colleague.goto(fix)
        expect(colleague.locator(".st-key-verdict")).to_contain_text("The trim helps: 0 of 5")
        expect(colleague.locator(".rp-inputs del").first).to_have_text(OLD_ADDRESS)
        assert len(model.requests) == sent
