"""From a search to a replay and on to Cohorts with no mouse, and with each control within a fair number of keys."""

import re

from playwright.sync_api import expect

from tests.support.browser import call_number, run_links, settle, visit

MOST_PRESSES = 80
IS_UNCOVERED = """one => {
  const box = one.getBoundingClientRect();
  return one.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}"""


def reach(page, target, key="Tab"):
    expect(target).to_be_visible()
    settle(page)
    wanted = target.element_handle()
    for _ in range(MOST_PRESSES):
        if wanted.evaluate("one => one === document.activeElement"):
            assert wanted.evaluate(IS_UNCOVERED), f"{target} has the focus, and cannot be seen"
            return
        page.keyboard.press(key)
    raise AssertionError(f"{MOST_PRESSES} presses of {key} do not reach {target}")


def test_the_keyboard_is_enough(page, demo_url):
    page.emulate_media(color_scheme="dark")
    visit(page, demo_url)
    reach(page, page.get_by_label("Search runs"))
    page.keyboard.type("my sister\n")
    expect(run_links(page).first).to_contain_text("old-address")
    reach(page, run_links(page).first)
    page.keyboard.press("Enter")

    reach(page, call_number(page))
    page.keyboard.press("Control+a")
    page.keyboard.type("31\n")
    expect(page).to_have_url(re.compile("call=31"))
    reach(page, page.locator(".st-key-finding-stale-use").get_by_role("link", name="Replay without this"))
    page.keyboard.press("Enter")

    reach(page, menu := page.get_by_role("button", name="Connect a model"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("radiogroup", name="Send to")).to_be_visible()
    page.keyboard.press("Escape")
    expect(menu).to_be_focused()

    reach(page, page.get_by_role("link", name="Cohorts"), "Shift+Tab")
    page.keyboard.press("Enter")
    reach(page, page.get_by_role("tab", name="Overview"))
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile("view=Tools"))
    settle(page)
    expect(page.get_by_role("tab", name="Tools")).to_be_focused()
