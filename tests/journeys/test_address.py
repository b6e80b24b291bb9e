"""The address keeps up with the screen, however slow the redraw, and Back returns to a view as it was left."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from bloatscope.loading.loader import load
from bloatscope.store import Store
from ingest.files import TraceFile
from tests.support.agent_logs import ClaudeLog
from tests.support.app import running_app
from tests.support.browser import call_number, run_links, settle, visit
from tests.support.runs import jsonl
from tests.support.stories import cancellation, chat, stored

# Longer than any page waits between two looks at the store.
SLOW_MS = 3000


class SlowLine:
    """Stands between the browser and the app, and holds back what the app says as a slow redraw would."""

    def __init__(self, page):
        self.page, self.first, self.held = page, None, []
        page.route_web_socket(re.compile("_stcore/stream"), self._connect)

    def _connect(self, route):
        self.route = route
        route.connect_to_server().on_message(self._pass_on)

    def _pass_on(self, message):
        if self.held or ForwardMsg.FromString(message).WhichOneof("type") == self.first:
            self.held.append(message)
        else:
            self.route.send(message)

    @contextmanager
    def holding(self, first):
        self.first = first
        yield
        self.page.wait_for_timeout(SLOW_MS)
        assert self.held
        held, self.first, self.held = self.held, None, []
        for message in held:
            self.route.send(message)
        settle(self.page)


def query(page):
    return parse_qs(urlsplit(page.url).query)


def scrolled(page):
    return page.get_by_test_id("stMain").evaluate("main => Math.round(main.scrollTop)")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("address") / "store.duckdb")
    stored(store, cancellation(), *(chat(f"chat-{number}") for number in range(40)))
    # The page follows a session such as this one, which may still grow.
    log = ClaudeLog()
    for turn in range(5):
        log.user(f"Question {turn}")
        log.reply(f"m{turn}", f"Answer {turn}")
    load(store, [TraceFile.of("session.jsonl", jsonl(log.lines))])
    return store


@pytest.fixture(scope="module")
def url(store):
    with running_app(store.path) as url:
        yield url


def test_a_slow_redraw_leaves_the_address_at_the_call_on_screen(page, url):
    line = SlowLine(page)
    visit(page, f"{url}/inspector?run=5e551011&call=2")
    expect(page.locator("[class*=st-key-ticker-following]")).to_be_attached()
    for number in ("3", "4"):
        with line.holding("script_finished"):
            page.keyboard.press("ArrowRight")
        expect(call_number(page)).to_have_value(number)
        assert query(page)["call"] == [number]
    page.go_back()
    expect(call_number(page)).to_have_value("3")


def test_a_click_that_is_made_before_the_last_is_answered_does_not_undo_it(page, url):
    line = SlowLine(page)
    visit(page, url)
    with line.holding("page_info_changed"):
        page.get_by_label("Search runs").fill("cancellation")
        page.get_by_label("Search runs").press("Enter")
        while not line.held:
            page.wait_for_timeout(50)
        page.get_by_role("radio", name="Failed").click()
    assert query(page) == {"q": ["cancellation"], "outcome": ["failure"]}
    expect(page.get_by_label("Search runs")).to_have_value("cancellation")


def test_a_late_click_that_picks_nothing_leaves_the_address_and_the_screen_alike(page, url):
    line = SlowLine(page)
    visit(page, url)
    with line.holding("page_info_changed"):
        page.get_by_role("radio", name="Failed").click()
        page.wait_for_timeout(SLOW_MS)
        page.get_by_role("button", name=re.compile("Tick all")).click()
    assert ("outcome" in query(page)) == page.get_by_role("radio", name="Failed").is_checked()


def test_a_search_is_drawn_though_a_busy_browser_sends_it_with_a_look_for_new_runs(page, url):
    visit(page, f"{url}/inspector?run=5e551011")
    # A busy browser runs its timers late, and after the keys that were pressed meanwhile.
    page.evaluate("""() => {
        const [onTime, late] = [setTimeout, []];
        window.setTimeout = (work, ms, ...rest) => (ms === 0 ? late.push(work) : onTime(work, ms, ...rest));
        window.catchUp = () => (window.setTimeout = onTime) && late.forEach((work) => work());
    }""")
    page.wait_for_timeout(SLOW_MS)
    page.get_by_label("Search this run").fill("Answer 2")
    page.get_by_label("Search this run").press("Enter")
    page.evaluate("catchUp()")
    expect(page.get_by_role("navigation", name="Matches")).to_contain_text("Found in 1 place")


def test_back_and_a_reload_keep_the_scroll_position(page, url):
    visit(page, url)
    run_links(page).last.scroll_into_view_if_needed()
    assert (left_at := scrolled(page)) > 500
    run_links(page).last.click()
    expect(call_number(page)).to_be_visible()
    settle(page)
    assert scrolled(page) == 0

    page.go_back()
    expect(run_links(page).last).to_be_in_viewport()
    settle(page)
    assert scrolled(page) == left_at
    page.reload()
    expect(run_links(page).last).to_be_in_viewport()


def test_runs_that_arrive_wait_until_a_dialog_is_closed(page, url, store):
    visit(page, f"{url}/?q=cancellation")
    page.get_by_role("button", name=re.compile("Tick all")).click()
    page.get_by_role("button", name="Delete…").click()
    expect(page.get_by_role("dialog")).to_contain_text("Delete 1 run")
    stored(store, chat("cancellation-again"))
    page.wait_for_timeout(2 * SLOW_MS)
    expect(page.get_by_role("dialog")).to_be_visible(timeout=1)
    page.keyboard.press("Escape")
    expect(run_links(page)).to_have_count(2)


def test_the_demo_is_one_step_away_and_its_links_outlast_the_first_real_run(page, tmp_path):
    with running_app((store := Store(tmp_path / "store.duckdb")).path) as url:
        visit(page, url)
        page.get_by_role("button", name="Try the demo").click()
        expect(call_number(page)).to_have_value("31")
        settle(page)
        page.go_back()
        expect(run_links(page).first).to_be_visible()
        assert "run" not in query(page)

        links = {}
        for name in ("", "cohorts", "experiments?runs=2&trim=drop-superseded"):
            visit(page, f"{url}/{name}")
            links[page.url] = page.get_by_test_id("stMain").get_by_role("heading").all_inner_texts()
        stored(store, chat("mine"))
        for link, headings in links.items():
            visit(page, link)
            assert "demo data" in headings[0]
            assert page.get_by_test_id("stMain").get_by_role("heading").all_inner_texts() == headings


def test_a_link_to_a_page_finds_the_server_at_the_first_try(page, url):
    refused = []
    page.on("response", lambda response: response.ok or refused.append(response.url))
    visit(page, f"{url}/inspector?run=5e551011&call=2")
    expect(call_number(page)).to_have_value("2")
    assert refused == []
