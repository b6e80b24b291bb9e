"""What every journey in Chromium needs."""

from playwright.sync_api import expect


def settle(page):
    """Waits until the page has been drawn in full, and fails if it shows a traceback."""
    expect(page.get_by_test_id("stMainBlockContainer").get_by_test_id("stElementContainer").first).to_be_attached()
    # One run of the script can start another, so a single quiet moment proves nothing.
    for _ in range(3):
        page.wait_for_timeout(200)
        expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()
        expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def visit(page, url):
    page.goto(url)
    settle(page)


def call_input(page):
    return page.get_by_role("region", name="Input", exact=True)


def call_number(page):
    return page.get_by_role("spinbutton", name="Call", exact=True)


def run_links(page):
    return page.get_by_role("table", name="Runs").get_by_role("link")


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    expect(page.get_by_role("tab", name=name, exact=True)).to_have_attribute("aria-selected", "true")
    settle(page)
