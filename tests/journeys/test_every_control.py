"""After any click on any page, another browser at the same address shows the same view.

Controls are found by their roles, so a new one is walked without being named here. Starting a browser takes seconds, so
a fresh one checks where each walk ends. The clicks before are checked by one that is only ever given addresses.
"""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from bloatscope.loading.loader import load
from bloatscope.store import Store
from tests.support.app import running_app
from tests.support.browser import settle, visit
from tests.support.runs import shared

SCRIPT = (Path(__file__).parents[1] / "support" / "controls.js").read_text()
MAIN, MENU = "[data-testid=stMain]", "[data-testid=stPopoverBody]"
# These change the store, or this visitor's own settings, and not the view.
LEFT_ALONE = re.compile("Delete|Wrong|Tick all|Connect a model|[Ll]imits|About this run|Load |Test it in")
FOLLOW = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')); }"
# A page looks at rest until the server says that it has begun, which a busy machine delays.
WATCH_REQUESTS = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  window.isUnanswered = true;
  this.addEventListener("message", () => (window.isUnanswered = false), { once: true });
  send.call(this, message);
};"""
STARTS = {
    "runs": "",
    "inspector": "inspector?run=old-address&call=31",
    "replay": "replay?run=old-address&call=31&trim=drop-superseded",
    "two runs": "diff?a=old-address&b=old-address-healthy",
    "cohorts": "cohorts",
    "experiments": "experiments?runs=3&trim=drop-superseded&trim=drop-unused-tools",
    "settings": "settings",
}


class Walk:
    def __init__(self, page):
        self.page, self.tried, self.faults = page, set(), []
        self.witness = page.context.new_page()
        visit(self.witness, page.url)

    def try_controls(self, scope=MAIN, menu=None):
        """Tabs come last, so that each is left only when its controls have been tried."""
        while untried := self._list_untried(scope):
            control = min(untried, key=lambda one: one["role"] == "tab")
            self.tried.add(control["kind"])
            self._try(control, scope, {one["kind"] for one in untried} - self.tried)
            if control["isMenu"]:
                self.try_controls(MENU, control["label"])
                self.page.keyboard.press("Escape")
                settle(self.page)
            elif menu and not self.page.locator(MENU).is_visible():
                return

    def _list_untried(self, scope):
        found = self.page.evaluate(f"{SCRIPT}.list", scope)
        return [one for one in found if one["kind"] not in self.tried and not LEFT_ALONE.search(one["label"])]

    def _try(self, control, scope, waiting):
        address, before = self.page.url, self.page.evaluate(f"{SCRIPT}.describe")
        use(self.page, control)
        after = describe(self.page)
        if self.page.url == address:
            self._compare(control, "changed the view but not the address", before, after)
            return
        self.witness.evaluate(FOLLOW, self.page.url)
        self._compare(control, f"shows another view than {self.page.url}", after, describe(self.witness))
        is_elsewhere = urlsplit(self.page.url).path != urlsplit(address).path
        if is_elsewhere or waiting - {one["kind"] for one in self._list_untried(scope)}:
            self.page.go_back()
            self._compare(control, "is not undone by Back", [*before, address], [*describe(self.page), self.page.url])

    def _compare(self, control, fault, one, other):
        if one != other:
            place = next((i for i, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), -1)
            self.faults.append(f"{control['label']!r} {fault}: {one[place:][:3]} against {other[place:][:3]}")


def use(page, control):
    role, target = control["role"], page.locator(f"[data-walked='{control['number']}']")
    if role == "combobox":
        target.click()
        page.locator("[role=option]:not([aria-selected=true])").last.click()
        page.keyboard.press("Tab")
    elif role == "select":
        target.select_option(index=target.locator("option").count() - 1)
    elif role in ("number", "spinbutton"):
        is_empty = target.evaluate("box => box.value === ''")
        target.press("2" if is_empty else "ArrowDown")
        page.keyboard.press("Enter")
    elif role in ("text", "search", "textarea"):
        target.fill("order")
        target.press("Control+Enter" if role == "textarea" else "Enter")
    elif role == "calendar":
        target.click()
        page.get_by_role("gridcell").locator("[role=button]:not([aria-disabled=true])").last.click()
        page.keyboard.press("Escape")
    else:
        target.click(force=role == "graphics-symbol")


def describe(page):
    page.wait_for_timeout(100)
    page.wait_for_function("!window.isUnanswered", polling=100)
    settle(page)
    return page.evaluate(f"{SCRIPT}.describe")


def walk_from(page, address):
    page.context.add_init_script(WATCH_REQUESTS)
    visit(page, address)
    (walk := Walk(page)).try_controls()
    assert walk.tried
    assert not walk.faults, "\n".join(walk.faults)
    visit(walk.witness, page.url)
    assert describe(walk.witness) == describe(page)


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_on_the_demo(page, demo_url, start):
    walk_from(page, f"{demo_url}/{start}")


def test_on_a_real_session_with_sub_agents(page, tmp_path):
    load(store := Store(tmp_path / "store.duckdb"), [shared("corpus/claude-code/sidechains-short.jsonl")])
    with running_app(store.path) as url:
        walk_from(page, f"{url}/inspector")
