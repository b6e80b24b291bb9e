"""From an empty store to a replay. CI also makes this journey with a copy installed outside the checkout."""

import json

from playwright.sync_api import expect

from tests.support.app import bloatscope, running_app
from tests.support.browser import call_input, call_number, settle, visit
from tests.support.model_server import model_server


def test_one_click_reaches_the_call_that_went_wrong_and_the_next_its_replay(page, tmp_path):
    with running_app(tmp_path / "store.duckdb") as url:
        visit(page, url)
        page.get_by_role("button", name="Try the demo").click()

        expect(call_number(page)).to_have_value("31")
        expect(page.get_by_text("Demo", exact=False).first).to_be_visible()
        expect(call_input(page)).to_contain_text("17 of 20 unused")
        expect(call_input(page).locator(".bs-unused")).to_have_count(17)
        expect(call_input(page).locator("del").first).to_be_in_viewport()
        expect(page.get_by_role("region", name="Reply")).to_contain_text("stale: by then 7 Priory Gardens")

        settle(page)
        page.locator(".st-key-finding-stale-use").get_by_role("link", name="Replay without this").click()
        expect(page.locator(".rp-total")).to_have_count(2)
        expect(page.locator(".rp-list del").first).to_be_attached()
        expect(page.get_by_text("No model is connected")).to_be_visible()


def test_the_command_line_does_the_same(tmp_path):
    env = {"BLOATSCOPE_DB": str(tmp_path / "store.duckdb")}
    assert bloatscope("demo", env=env).returncode == 0

    query = "SELECT DISTINCT kind FROM findings JOIN runs USING (run_id) WHERE name = 'old-address'"
    kinds = {row["kind"] for row in json.loads(bloatscope("sql", query, "--json", env=env).stdout)}
    assert {"stale-use", "superseded-fact", "unused-tool"} <= kinds

    report = tmp_path / "report.html"
    assert bloatscope("report", "old-address", "--html", report, env=env).returncode == 0
    assert "7 Priory Gardens" in report.read_text()

    with model_server(lambda seen: f"{len(seen.body['tools'])} tools") as server:
        trims = ("--trim", "drop-superseded", "--trim", "drop-unused-tools")
        sending = ("--endpoint", server.url, "--repeat", 1, "--json")
        replay = json.loads(bloatscope("replay", "old-address", "--call", 31, *trims, *sending, env=env).stdout)
    assert replay["trimmed"]["tokens"] < replay["original"]["tokens"]
    assert "20 tools" in json.dumps(replay["original"]["replies"])
    assert "3 tools" in json.dumps(replay["trimmed"]["replies"])
