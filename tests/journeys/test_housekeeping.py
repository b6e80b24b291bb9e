"""Someone loads two logs in a row, and then tidies the runs."""

import json

from playwright.sync_api import expect

from tests.support.app import running_app
from tests.support.browser import run_links, settle, visit
from tests.support.logs import column, transcript, written
from tests.support.runs import tool


def upload(page, label, path):
    page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").set_input_files(path)
    expect(page.get_by_text(path.name)).to_be_visible()
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name).last.click()
    settle(page)


def test_options_stay_with_their_load_and_only_ticked_runs_change(page, store, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps([tool("idle")]))
    idle = "SELECT name FROM runs JOIN tools USING (run_id) WHERE tool = 'idle' ORDER BY 1"
    with running_app(store.path) as url:
        visit(page, f"{url}/load")
        page.get_by_text("Add what the logs leave out").click()
        upload(page, "Tool schemas", tools)
        upload(page, "Trace files", written(tmp_path / "a.jsonl", [transcript("a")]))
        page.get_by_role("button", name="Load", exact=True).click()
        expect(page.get_by_text("Read 1 run")).to_be_visible()
        settle(page)
        second = [transcript(name, metadata={"team": "web", "v": "1"}) for name in "bcd"]
        upload(page, "Trace files", written(tmp_path / "b.jsonl", second))
        page.get_by_role("button", name="Load", exact=True).click()
        expect(page.get_by_text("Read 3 runs")).to_be_visible()
        assert column(store, idle) == ["a"]

        visit(page, url)
        for name in "bc":
            page.get_by_role("checkbox", name=f"Tick {name}", exact=True).check()
        expect(page.get_by_text("2 ticked")).to_be_visible()
        press(page, "Add tool schemas…")
        upload(page, "Tool schemas", tools)
        press(page, "Add to 2 runs")
        expect(page.get_by_text("Changed 2 runs")).to_be_visible()
        assert column(store, idle) == ["a", "b", "c"]

        press(page, "Remove tags…")
        page.get_by_role("dialog").get_by_role("combobox").click()
        page.get_by_role("option", name="team (2 runs)").click()
        page.get_by_role("dialog").get_by_text("Remove tags").click()
        press(page, "Remove 1 tag")
        expect(page.get_by_text("Removed 1 tag")).to_be_visible()
        assert column(store, "SELECT map_keys(tags) FROM runs ORDER BY name") == [[], ["v"], ["v"], ["team", "v"]]

        press(page, "Delete…")
        expect(page.get_by_role("dialog")).to_contain_text("b  (b.jsonl, 2 calls)\nc  (b.jsonl, 2 calls)")
        press(page, "Delete 2 runs")
        expect(run_links(page)).to_have_count(2)
    assert column(store, "SELECT name FROM runs ORDER BY 1") == ["a", "d"]
