"""All text has the contrast that WCAG's level AA asks for, in both themes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import settle, visit

SCRIPT = (Path(__file__).parents[1] / "support" / "contrast.js").read_text()
LEAST = 4.5
VIEWS = {
    "runs": "?outcome=failure",
    "inspector": "inspector?run=old-address&call=31",
    "facts": "inspector?run=old-address&call=31&view=Facts",
    "replay": "replay?run=old-address&call=31&trim=drop-superseded&trim=drop-unused-tools",
    "cohorts": "cohorts?where=demo%3Dinvented",
    "experiments": "experiments?trim=drop-superseded&runs=3",
    "two runs": "diff?a=old-address&b=old-address-healthy",
    "load": "load",
    "settings": "settings",
    "a warning": "inspector?run=nothing",
}


def find_faint_text(page):
    found = page.evaluate(SCRIPT, LEAST)
    assert found["measured"] > 5
    return found["faint"]


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_text_stands_out(page, demo_url, view):
    visit(page, f"{demo_url}/{view}")
    faint = []
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", theme)
        settle(page)
        faint += [f"{theme}: {one}" for one in find_faint_text(page)]
    assert not faint, "\n".join(faint)


def test_the_measure_gives_the_known_ratios(page):
    page.set_content(
        '<p style="color: #767676">just enough</p><p style="color: #777">just short</p>' * 3
        + '<p style="background: #7C7CF0"><b style="color: white">on a button</b></p>'
        + '<div style="opacity: 0.5"><p>faded</p></div>'
    )
    assert [(one[:4], one.partition(": ")[2]) for one in find_faint_text(page)] == [
        ("4.48", "just short"),
        ("3.50", "on a button"),
        ("3.98", "faded"),
    ]
