import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.facts import read_cases, score
from bloatscope.analysis.pipeline import analyse
from bloatscope.demo import INCIDENTS, build_incident_file
from ingest.model import Kind
from ingest.reading import read_runs
from tests.support.facts import marked
from tests.support.runs import ROOT, analysed, assistant, read, shared

CASES = read_cases(ROOT / "benchmarks" / "fact_cases" / "tuning.txt")


def incident(name, **which):
    return analyse(next(read_runs(build_incident_file(name, **which))))


def test_the_old_address_is_replaced_twice_and_then_used():
    first, second = incident("old-address").facts
    assert (first.key, second.key, second.old) == ("shipping address", "shipping address", first.new)
    assert [use.call for use in first.stale_uses] == [INCIDENTS[0].call]


def test_the_filling_window_holds_the_old_read_of_the_file_that_was_edited():
    analysis = incident("filling-window")
    (fact,) = analysis.facts
    assert analysis.ledger.tool(fact.old_marks[0].position) == "read_file"
    assert marked(analysis, fact.old_marks) == [fact.old]


@pytest.mark.parametrize("name", [story.name for story in INCIDENTS])
def test_healthy_twins_have_no_facts(name):
    assert incident(name, healthy=True).facts == []


def test_written_cases_that_the_model_was_not_trained_on_stay_found():
    counts, errors = score(CASES)
    assert counts["right"] >= 0.78 * (counts["right"] + counts["missed"]), errors
    assert counts["right"] >= 0.85 * (counts["right"] + counts["false"]), errors
    assert counts["clean flagged"] <= 0.05 * counts["clean"], errors


@given(st.lists(st.sampled_from(CASES), min_size=1, max_size=4), st.integers(0, 5))
def test_every_mark_is_in_the_input_of_the_call_from_which_its_fact_holds(cases, dropped):
    messages = [message for case in cases for message in case.messages][dropped:]
    analysis = analysed([*messages, assistant("Done.")])
    for fact in analysis.facts:
        call = analysis.run.call(fact.call)
        assert call.sends(fact.new_mark.position)
        assert any(call.sends(mark.position) for mark in fact.old_marks)
        assert not any(mark.overlaps(fact.new_mark) for mark in fact.old_marks)
        assert all(use.call >= fact.call for use in fact.stale_uses)
        assert all((mark.end or 0) <= len(analysis.run.blocks[mark.position].text) for mark in fact.old_marks)


def test_a_real_cancelled_order():
    runs, _ = read(shared("corpus/tau2-bench/gpt-4.1-retail.json.gz"))
    analysis = analyse(next(run for run in runs if run.name.startswith("50f23490")))
    (fact,) = (fact for fact in analysis.facts if fact.key == "order #W9373487 status")
    assert (fact.old, fact.new, fact.holds_at(17)) == ("pending", "cancelled", True)
    assert all("#W9373487" in analysis.run.blocks[mark.position].text for mark in fact.old_marks)


def test_a_value_that_is_still_true_of_another_record_is_not_marked_there():
    with gzip.open(shared("facts/tool-state.jsonl.gz"), "rt") as lines:
        cases = [json.loads(line) for line in lines]
    wrong, tried = [], 0
    for case in cases:
        labels = [label for label in case["superseded"] if "still_current_in" in label]
        analysis = analysed(case["messages"]) if labels else None
        for label in labels:
            current = {case["messages"][index]["content"] for index in label["still_current_in"]}
            owner = label["key"].split(".")[0]
            facts = [fact for fact in analysis.facts if owner in fact.key and fact.old == label["old"]]
            blocks = [analysis.run.blocks[mark.position] for fact in facts for mark in fact.old_marks]
            tried += bool(facts)
            wrong += [label["key"] for block in blocks if block.kind is Kind.TOOL_RESULT and block.text in current]
    assert (wrong, tried >= 70) == ([], True)
