"""An engineer has a Langfuse export and a folder of Claude Code logs: where do the tokens go, and what to cut first?"""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.app import running_app
from tests.support.browser import call_input, run_links, settle, visit
from tests.support.runs import FIXTURES, assistant, shared, system, tool, user


def own_logs(folder):
    tools = [tool(f"report_{number}", "Builds one kind of quarterly report. " * 20) for number in range(30)]
    generation = {
        "id": "o1",
        "traceId": "t1",
        "type": "GENERATION",
        "name": "chat",
        "startTime": "2026-03-01T10:00:00Z",
        "model": "gpt-4.1",
        "input": {"messages": [system("You track parcels."), user("Where is parcel 7?")], "tools": tools},
        "output": assistant("In Leeds."),
    }
    export = folder / "langfuse.json"
    export.write_text(json.dumps({"id": "t1", "timestamp": "2026-03-01T10:00:00Z", "observations": [generation]}))
    return export, FIXTURES / "claude-code"


def real_logs(_):
    return shared("corpus/langfuse/api_research_cached.json"), shared("corpus/claude-code")


@pytest.mark.parametrize("logs", [own_logs, real_logs])
def test_from_files_to_the_first_thing_to_cut(logs, page, tmp_path):
    export, folder = logs(tmp_path)
    with running_app(tmp_path / "store.duckdb") as url:
        visit(page, url)
        page.get_by_role("link", name="Load your own traces").click()
        page.get_by_label("Or a file or folder on this machine").fill(str(folder))
        page.locator("input[type=file]").first.set_input_files(export)
        expect(page.get_by_role("button", name=f"Remove {export.name}")).to_be_visible()
        page.get_by_role("button", name="Load", exact=True).click()
        page.get_by_role("link", name="See the runs").click()

        expect(page.get_by_text(re.compile(r"In hindsight, about .*% had stopped helping"))).to_be_visible()
        expect(page.get_by_text(re.compile(r"Tool results <?\d+%"))).to_be_visible()
        expect(page.get_by_text("Savings plan", exact=True)).to_be_visible()
        expect(page.get_by_text("Working out the savings plan")).to_have_count(0)
        settle(page)
        assert run_links(page).count() > 1

        page.get_by_role("combobox", name="Finding").fill("Unused")
        page.get_by_role("option", name="Unused tool").click()
        expect(run_links(page).first).to_have_attribute("href", re.compile("finding="))
        kind = re.search(r"finding=([\w-]+)", page.url)[1]
        run_links(page).first.click()

        card = page.locator("[class*=st-key-finding-]").first
        expect(card).to_have_class(re.compile(f"st-key-finding-{kind}"))
        expect(call_input(page).locator(".bs-focus").first).to_be_attached()
        settle(page)
        card.get_by_role("link", name="Replay without this").click()
        expect(page.get_by_text(re.compile(r"The trimmed side is [\d,]+ tokens .* shorter"))).to_be_visible()
