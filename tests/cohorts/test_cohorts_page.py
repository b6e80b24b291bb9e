import re

import pytest

from bloatscope.cohorts.selection import read_cohorts
from bloatscope.demo import load_demo
from tests.support.app import page_test
from tests.support.cohorts import confounded, lookup, planted, stored
from tests.support.pages import labelled, text_of

VIEWS = ("Overview", "Growth", "Distributions", "Findings", "As the window fills", "Trends", "Tools", "All measures")


def test_it_opens_on_failed_against_successful_runs(store):
    stored(store, planted())
    shown = text_of(page_test("cohorts"))
    assert re.search(r"Failed runs carry \d\.\d× more tool-result tokens per call", shown)
    assert "These are associations" in shown


@pytest.mark.parametrize("runs", ["one with no outcome", "usage only", "incident"])
def test_every_view_copes_with_very_little(store, runs):
    if runs == "incident":
        load_demo(store, only=["vendor-payloads", "old-address"])
    elif runs == "usage only":
        stored(store, [{"request": {"messages": []}, "response": {"choices": [], "usage": {"prompt_tokens": 0}}}])
    else:
        stored(store, [lookup("alone", 5, model="unheard-of")])
    said = "Too few runs" if runs == "incident" else "has an outcome yet"
    for view in VIEWS:
        assert said in text_of(page_test("cohorts", view=view))


def test_menus_write_the_url_and_a_saved_comparison_restores_it(store):
    stored(store, planted())
    page = page_test("cohorts").selectbox("url-by").select("shift").run()
    assert "No difference found" in text_of(page)
    page.text_input("cohort-name").input("Shifts")
    labelled(page.button, "Save").click().run()
    assert read_cohorts(store)["Shifts"].by == "shift"
    reopened = labelled(page_test("cohorts").button, "Shifts").click().run()
    assert labelled(reopened.selectbox, "Compare by").value == "shift"


def test_a_link_that_no_longer_fits_says_why_and_offers_a_way_on(store):
    stored(store, planted(2))
    page = page_test("cohorts", where="team=gone", page="9" * 30, mark="none", view="none")
    assert "No run has a field or a tag called “team”" in text_of(page)
    assert "Too few runs" in text_of(labelled(page.button, "Start again").click().run())


def test_show_opens_the_chart_of_its_sentence_with_the_runs_behind_it(store):
    stored(store, planted())
    page = page_test("cohorts", view="Tools").button("show-tool_result_tokens").click().run()
    assert labelled(page.selectbox, "Measure").value == "tool_result_tokens"
    marks = labelled(page.selectbox, "Click the chart")
    page = marks.select(next(mark for mark in marks.options if mark.startswith("Successful"))).run()
    opened = [link.proto for link in page.get("page_link") if "call=2" in link.proto.query_string]
    assert {link.label.endswith("succeeded]") for link in opened if "trim" not in link.query_string} == {True}


def test_a_chart_of_a_measure_that_does_not_differ_says_so(store):
    stored(store, planted())
    shown = text_of(page_test("cohorts", view="Distributions", measure="history_tokens"))
    assert re.search(r"No difference found \(typically (\d+) against \1; 25 against 25 runs\)", shown)


def test_a_filter_that_leaves_one_group_leads_on_to_its_outcomes(store):
    stored(store, planted())
    page = page_test("cohorts", by="shift", where="shift=a")
    assert "13 against 13 runs" in text_of(labelled(page.button, "Set failed runs against").click().run())


def test_a_warning_offers_to_compare_like_with_like_and_the_way_back(store):
    stored(store, confounded())
    page = page_test("cohorts")
    assert "The groups differ in model" in text_of(page) and "Failed runs carry" in text_of(page)
    page = labelled(page.button, ":primary[Compare within each model").click().run()
    assert "No difference found" in text_of(page) and "The groups differ" not in text_of(page)
    assert "Failed runs carry" in text_of(labelled(page.button, ":primary[Compare all runs").click().run())


def test_runs_without_an_outcome_can_be_marked_and_a_slip_put_right(store):
    stored(store, [lookup("a", 5), lookup("b", 5)])
    page = labelled(page_test("cohorts").button, "Mark runs").click().run()
    assert "2 runs without an outcome" in text_of(page)
    for row, outcome in ((0, "success"), (1, "success"), (1, "failure")):
        page = page.segmented_control[row].set_value(outcome).run()
    assert "Too few runs to rule out chance (1 against 1)" in text_of(page)
    assert store.rows("SELECT name FROM runs WHERE outcome = 'failure'") == [{"name": "b"}]
