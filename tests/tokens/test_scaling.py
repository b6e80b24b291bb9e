"""Estimates that are scaled to a total, or to a rounded count."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bloatscope.loading.loader import load
from bloatscope.store import reads
from bloatscope.tokens.ledger import Ledger
from ingest.model import RoughUsage, Usage
from tests.support.runs import FIXTURES, assistant, run_of, user

MESSAGES = [message for turn in range(4) for message in (user(f"Question {turn}. " * 50), assistant("An answer."))]


def count(usage, calls=4, **transcript):
    run = run_of({"model": "gpt-4.1", "messages": MESSAGES, **transcript})
    return Ledger(replace(run, calls=(*run.calls[:3], replace(run.calls[3], rough=RoughUsage(usage, calls))))).counts


@given(st.integers(1, 10**6), st.integers(0, 10**6), st.integers(0, 10**6))
def test_the_calls_add_up_to_the_total(total, cached, written):
    counts = count(Usage(total, cached, written, 40))
    assert sum(sum(own.by_source.values()) for own in counts) == sum(own.input for own in counts) == total
    assert sum(own.share.cached for own in counts) == min(cached, total)
    assert all(own.share.cached + own.share.cache_write <= own.input for own in counts)


def test_a_whole_record_is_stretched_and_an_incomplete_one_gets_the_same_unrecorded_part_in_each_call():
    total = round(1.1 * sum(own.input for own in count(Usage())))
    assert [own.scale for own in count(Usage(total), tools=[])] == pytest.approx([1.1] * 4, abs=0.01)
    unrecorded = [own.by_source["unrecorded"] for own in count(Usage(total))]
    assert min(unrecorded) > 0
    assert max(unrecorded) - min(unrecorded) <= 1


def test_a_figure_for_one_call_leaves_the_others_alone():
    assert [own.input for own in count(Usage(5000), 1)] == [*(own.input for own in count(Usage())[:3]), 5000]


def test_the_cost_is_that_of_the_totals_cache_included():
    counts = count(Usage(40_000, 20_000, None, 100))
    assert sum(own.cost for own in counts) == pytest.approx((20_000 * 2 + 20_000 * 0.5 + 100 * 8) / 1e6)
    assert counts[0].share.cached == 0


def test_scaled_counts_are_stored_as_estimates(store):
    (run_id,) = load(store, [FIXTURES / "copilot-cli"]).runs
    query = "SELECT sum(input_tokens) AS input, count(reported_tokens) AS reported FROM calls"
    assert store.rows(query) == [{"input": 14_060, "reported": 0}]
    with store.reading():
        ledger = reads.read_analysis(store, run_id).ledger
    assert "scaled to the log's total of 14,060 for 2 calls" in ledger.count(2).note
    assert ledger.billed_usage(ledger.run.call(2)).cached == 6900
