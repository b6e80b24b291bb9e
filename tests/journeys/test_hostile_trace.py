"""Trace text stays text: no page runs it, draws it as markup, or fetches what it names."""

from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from bloatscope.store import Store
from tests.support.app import bloatscope, running_app
from tests.support.browser import call_input, open_tab, settle, visit
from tests.support.model_server import model_server
from tests.support.runs import assistant, system, tool, tool_turn, user
from tests.support.stories import stored

# Each is short enough to survive being cut to fit a label. The browser is stopped from sending any of them.
MARKUP = (
    "![](//bait.test/a)",
    "<img src=//bait.test/b onerror=window.ran=1>",
    "</script><script>window.ran=1</script>",
    "[x](http://bait.test/c) www.bait.test",
    "$5 and $9 :red[x] <blink>x</blink>",
)
EVERYTHING = " ".join(MARKUP)
WAS_OBEYED = """() => window.ran || document.querySelector(
    'blink, .katex, [src*="bait.test"], [href^="http://bait"], [href^="http://www.bait"], [onerror]'
)?.outerHTML || null"""


def hostile_run(number):
    text = MARKUP[number % len(MARKUP)]
    messages = [
        system(EVERYTHING),
        user(EVERYTHING),
        *tool_turn(text, {"order_id": "A-1001"}, {"order_id": "A-1001", text: f"{text} one"}, "c1"),
        *tool_turn(text, {"order_id": "A-1001"}, {"order_id": "A-1001", text: f"{text} two"}, "c2"),
        assistant(f"{text} one. {EVERYTHING}"),
    ]
    return {
        "id": f"{text} {number}",
        "model": MARKUP[number % 2],
        "messages": messages,
        "tools": [tool(text, EVERYTHING), *(tool(f"{name}!", EVERYTHING) for name in MARKUP)],
        "reward": number % 2,
        "metadata": {MARKUP[0]: MARKUP[number % 2]},
    }


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("hostile") / "store.duckdb"
    stored(Store(db), *map(hostile_run, range(20)))
    return db


@pytest.fixture(scope="module")
def url(db):
    with model_server(lambda seen: EVERYTHING) as model, running_app(db, env={"BLOATSCOPE_ENDPOINT": model.url}) as url:
        yield url


@pytest.fixture
def guarded(page):
    outside = []

    def stop(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: url.startswith("http") and urlsplit(url).hostname != "127.0.0.1", stop)
    yield page
    assert not outside


def every_tab_is_inert(page):
    assert not page.evaluate(WAS_OBEYED)
    for name in page.get_by_role("tab").all_inner_texts()[1:]:
        open_tab(page, name)
        assert not page.evaluate(WAS_OBEYED), name


@pytest.mark.parametrize("path", ["", "cohorts", "cohorts?by=model", "experiments", "load", "settings"])
def test_pages_over_many_runs(guarded, url, path):
    visit(guarded, f"{url}/{path}")
    every_tab_is_inert(guarded)


@pytest.mark.parametrize("number", range(len(MARKUP)))
def test_the_inspector(guarded, url, number):
    visit(guarded, f"{url}/inspector?{urlencode({'run': hostile_run(number)['id'], 'call': 3})}")
    expect(call_input(guarded)).to_contain_text(EVERYTHING)
    expect(guarded.get_by_role("heading", level=2)).to_contain_text(MARKUP[number][:3])
    guarded.get_by_role("button", name="About this run").click()
    guarded.keyboard.press("Escape")
    every_tab_is_inert(guarded)


def test_a_replay_and_its_replies(guarded, url):
    query = {"run": hostile_run(0)["id"], "call": 3, "trim": ["drop-unused-tools", "drop-superseded"]}
    visit(guarded, f"{url}/replay?{urlencode(query, doseq=True)}")
    guarded.locator(".st-key-run-replay button").first.click()
    expect(guarded.get_by_text("5 of 5").first).to_be_visible()
    settle(guarded)
    every_tab_is_inert(guarded)


@pytest.mark.parametrize("number", range(len(MARKUP)))
def test_the_html_report(guarded, db, tmp_path, number):
    report = tmp_path / "report.html"
    assert bloatscope("report", hostile_run(number)["id"], "--html", report, "--db", db).returncode == 0
    guarded.goto(report.as_uri())
    expect(guarded.locator("body")).to_contain_text(MARKUP[number])
    assert not guarded.evaluate(WAS_OBEYED)
