import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.loading.storing import store_runs
from bloatscope.store import reads
from bloatscope.tokens.estimator import estimate
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.builder import RunBuilder
from ingest.model import Call, Kind, Media, Role, Run, Usage, make_block
from tests.support.runs import run_of, user

QUESTION = make_block(Kind.TEXT, Role.USER, " word" * 993)
POOL = [
    make_block(Kind.TOOL_SCHEMA, Role.SYSTEM, '{"name":"track","parameters":{}}', name="track"),
    make_block(Kind.TEXT, Role.SYSTEM, "Be brief. " * 20),
    make_block(Kind.DOCUMENT, Role.USER, "Returns take 30 days. " * 9),
    make_block(Kind.TOOL_RESULT, Role.TOOL, '{"parcel": 1234567, "at": "Leeds"}', call_id="c1"),
    make_block(Kind.TEXT, Role.ASSISTANT, ""),
    QUESTION,
]
COUNTS = st.none() | st.integers(0, 3000)
CALLS = st.builds(
    Call,
    thread=st.sampled_from(["main", "helper"]),
    model=st.sampled_from(["gpt-4.1", "claude-opus-4-8", "gemini-2.5-flash", "home-made", None]),
    usage=st.builds(Usage, COUNTS, COUNTS, COUNTS, COUNTS, COUNTS),
    tools_known=st.booleans(),
)
REQUESTS = st.lists(st.tuples(CALLS, st.lists(st.sampled_from(POOL), max_size=7)), min_size=1, max_size=6)


def ledger_of(*requests):
    builder = RunBuilder()
    for call, blocks in requests:
        builder.request(call, blocks)
    return Ledger(builder.build(Run(id="r", name="r", format="test")))


def counted(reported, *blocks, model="gpt-4.1", **fields):
    return ledger_of((Call(model=model, usage=Usage(reported), **fields), [QUESTION, *blocks])).count(1)


@given(REQUESTS)
def test_counts_add_up(requests):
    ledger = ledger_of(*requests)
    for (call, blocks), count in zip(requests, ledger.counts, strict=True):
        assert count.estimated == estimate(blocks, call)
        assert count.input == (count.estimated if call.usage.input is None else call.usage.input)
        assert sum(count.by_source.values()) == count.input
        assert min(count.by_source.values()) >= 0
        assert 0 <= count.resent <= count.input


@given(REQUESTS)
def test_the_blocks_are_never_billed_more_than_the_calls(requests):
    ledger = ledger_of(*requests)
    bills = [ledger.bill(position) for position in range(len(ledger.run.blocks))]
    assert sum(bill.tokens for bill in bills) <= sum(count.input for count in ledger.counts)
    assert sum(bill.calls for bill in bills) == sum(len(blocks) for _, blocks in requests)


def test_a_small_gap_in_a_complete_record_is_spread_and_a_large_one_is_not():
    assert counted(None).estimated == 1000
    assert counted(1050).by_source[Source.HISTORY] == 1050
    assert counted(1500).by_source[Source.UNRECORDED] == 500


def test_any_gap_in_an_incomplete_record_is_unrecorded():
    assert counted(1005, tools_known=False).by_source[Source.UNRECORDED] == 5


@pytest.mark.parametrize(
    "opaque",
    [
        make_block(Kind.REASONING, Role.ASSISTANT, ""),
        make_block(Kind.DOCUMENT, Role.USER, "", media=(Media("application/pdf", "d"),)),
        make_block(Kind.TOOL_SCHEMA, Role.SYSTEM, '{"type":"web_search"}', name="web_search"),
    ],
)
def test_text_is_not_scaled_up_to_hide_what_the_log_cannot_show(opaque):
    count = counted(1070, opaque)
    assert count.by_source[Source.UNRECORDED] == 1070 - count.estimated > 0


def test_what_is_unknown_is_none():
    count = counted(1000, model="home-made")
    assert (count.cost, count.window, count.resent_rate) == (None, None, None)
    assert ledger_of((Call(model="gpt-4.1"), [])).count(1).cost is None
    assert ledger_of((Call(model="home-made"), [QUESTION])).bill(0).cost is None


def test_a_window_that_a_call_went_past_is_not_the_real_one():
    assert counted(100_000, model="claude-sonnet-4-5").window == 200_000
    assert counted(300_000, model="claude-sonnet-4-5").window is None
    assert counted(None, model="claude-sonnet-4-5", window=150_000).window == 150_000


def test_a_rejected_request_is_free():
    assert counted(None, error="too long").cost == 0


def test_resent_tokens_are_billed_at_what_was_paid():
    second = Call(model="gpt-4.1", usage=Usage(2000, cached=1000))
    ledger = ledger_of(
        (Call(model="gpt-4.1"), [QUESTION]), (second, [QUESTION, make_block(Kind.TEXT, Role.USER, " new" * 996)])
    )
    assert ledger.count(2).resent == 1000
    assert ledger.count(2).cost == pytest.approx((1000 * 0.5 + 1000 * 2) / 1e6)
    assert ledger.bill(0, first=2).cost == pytest.approx(997 * 0.5 / 1e6)


def test_a_cache_kept_for_an_hour_costs_more_and_counts_survive_the_store(store):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 3000, "output_tokens": 0}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000}
    run = run_of({"request": {"model": "claude-sonnet-4-5", "messages": [user("Hi")]}, "response": {"usage": usage}})
    assert Ledger(run).count(1).cost == pytest.approx((1000 * 3.75 + 2000 * 6) / 1e6)
    store_runs(store, [run])
    stored = reads.read_analysis(store, run.id)
    assert (stored.ledger.counts, stored.run.call(1).usage) == (Ledger(run).counts, run.call(1).usage)
