import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bloatscope.tokens.caching import charge_variant
from bloatscope.tokens.estimator import estimate
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.builder import RunBuilder
from ingest.dialects.base import COMPACTION
from ingest.model import Call, EditKind, Fidelity, Kind, ProviderEdit, Role, Run, Usage, make_block
from tests.support.runs import read, run_of, shared, user
from tests.tokens.test_ledger import REQUESTS, ledger_of

CLAUDE = Call(model="claude-sonnet-4-5", dialect="anthropic-messages", fidelity=Fidelity.REBUILT, tools_known=False)
HIDDEN = 9000


def said(role, words, word="word"):
    return make_block(Kind.TEXT, role, f" {word}" * words)


def tool_use(number, words=3000):
    call = make_block(Kind.TOOL_CALL, Role.ASSISTANT, "{}", name="read", call_id=f"c{number}")
    return [call, make_block(Kind.TOOL_RESULT, Role.TOOL, " line" * words, call_id=f"c{number}")]


def conversation(*steps, call=CLAUDE):
    """Each step is the blocks that it adds, how far its growth is from the estimate, and changes to its call."""
    builder, blocks, offset = RunBuilder(), [], HIDDEN
    for added, surprise, *changes in steps:
        blocks, offset = blocks + added, offset + surprise
        builder.request(replace(call, usage=Usage(estimate(blocks, call) + offset), **dict(*changes)), blocks)
    return Ledger(builder.build(Run(id="r", name="r", format="test")))


def unrecorded(ledger):
    return [count.by_source[Source.UNRECORDED] for count in ledger.counts]


OPENING = ([said(Role.USER, 50)], 0)


@pytest.mark.parametrize("surprise", [-300, 300])
def test_new_blocks_take_the_growth_and_the_unrecorded_part_stays(surprise):
    ledger = conversation(OPENING, (tool_use(1), surprise), (tool_use(2), 0))
    assert sum(ledger.tokens[1:3]) == sum(ledger.estimates[1:3]) + surprise
    assert (unrecorded(ledger), [count.scale for count in ledger.counts]) == ([HIDDEN] * 3, [1] * 3)


def test_growth_that_no_block_can_explain_is_unrecorded():
    ledger = conversation(OPENING, (tool_use(1, 20), 5000))
    assert (ledger.tokens, unrecorded(ledger)) == (ledger.estimates, [HIDDEN, HIDDEN + 5000])


def test_an_unexplained_fall_comes_out_of_the_turns_and_is_told():
    ledger = conversation(OPENING, (tool_use(1) + tool_use(2), 0), (tool_use(3, 10), -4000))
    assert unrecorded(ledger) == [HIDDEN] * 3
    assert "About 4,000 tokens" in ledger.count(3).note
    assert ledger.size_in(3, ledger.run.call(3).positions()) <= ledger.count(3).input - HIDDEN


def test_hidden_reasoning_is_sized_and_stops_being_billed_when_it_is_stripped():
    def record(items, tokens, output=(), reasoning=0):
        usage = {"input_tokens": tokens, "output_tokens": 900, "output_tokens_details": {"reasoning_tokens": reasoning}}
        request = {"model": "gpt-5", "input": items}
        return {"run_id": "r", "request": request, "response": {"output": list(output), "usage": usage}}

    reply = [
        {"type": "reasoning", "id": "rs_1"},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": ""},
    ]
    turn = [user("Hi"), *reply, {"type": "function_call_output", "call_id": "c", "output": "ok"}]
    records = [record(turn[:1], 7, reply, 800), record(turn, 825), record([*turn, user("More")], 30)]
    ledger = Ledger(run_of(*records))
    assert ledger.tokens[1] == pytest.approx(800, abs=10)
    assert (ledger.is_read(2, 1), ledger.is_read(3, 1), ledger.bill(1).calls) == (True, False, 1)


@pytest.mark.parametrize(("excluded", "cleared"), [([], (2,)), (["read"], ())])
def test_the_results_that_the_provider_cleared_are_no_longer_billed(excluded, cleared):
    rule = {"edits": [{"type": "clear_tool_uses_20250919", "exclude_tools": excluded}]}
    edited = {"edits": (ProviderEdit(EditKind.TOOL_RESULTS, 1, 3000),), "params": {"context_management": rule}}
    ledger = conversation(OPENING, (tool_use(1), 0), (tool_use(2), -3000, edited))
    assert ledger.count(3).dropped == cleared
    assert ledger.bill(2).calls == 2 - len(cleared)
    assert "cleared 3,000 tokens of old tool results" in ledger.count(3).note


def test_a_providers_summary_replaces_the_turns_before_it():
    summary = make_block(Kind.TEXT, Role.ASSISTANT, "So far, one file.", name=COMPACTION)
    ledger = conversation(OPENING, (tool_use(1), 0), ([summary, said(Role.USER, 5, "go")], -3100))
    assert ledger.count(3).dropped == (0, 1, 2)
    assert ledger.count(3).by_source[Source.TOOL_RESULT] == 0


def test_writes_are_priced_by_the_requests_markers_where_the_usage_does_not_split_them():
    marked = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    request = {"model": "claude-sonnet-4-5", "messages": [user([marked])]}
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 1000, "output_tokens": 0}
    assert Ledger(run_of({"request": request, "response": {"usage": usage}})).count(1).cost == pytest.approx(0.006)


@given(REQUESTS, st.integers(1, 6))
def test_later_calls_change_no_earlier_size(requests, kept):
    whole, start = ledger_of(*requests), ledger_of(*requests[:kept])
    assert whole.tokens[: len(start.tokens)] == start.tokens
    assert whole.counts[:kept] == start.counts


@given(REQUESTS)
def test_an_unchanged_variant_costs_what_the_call_did(requests):
    ledger = ledger_of(*requests)
    run = ledger.run
    for number, (call, count) in enumerate(zip(run.calls, ledger.counts, strict=True), 1):
        previous = ledger.lifetimes.step(number).previous
        charge = charge_variant(ledger, number, run.input(call), run.input(run.call(previous)) if previous else ())
        assert charge.tokens == count.input
        if count.costs:
            assert charge.cost == pytest.approx(count.costs.input)


def test_a_variant_pays_again_for_what_follows_its_first_change():
    blocks, call = [said(Role.SYSTEM, 2000), *tool_use(1), *tool_use(2)], Call(model="gpt-4.1")
    first, second = (estimate(some, call) for some in (blocks[:3], blocks))
    ledger = ledger_of(
        (replace(call, usage=Usage(first)), blocks[:3]), (replace(call, usage=Usage(second, first)), blocks)
    )
    charge = charge_variant(ledger, 2, [blocks[0], *blocks[3:]], blocks[:3])
    assert charge.read == pytest.approx(2000, abs=10)
    assert charge.tokens == second - sum(ledger.tokens[1:3])


def test_a_long_real_session_keeps_its_unrecorded_part():
    (run,), _ = read(shared("corpus/claude-code/microcompaction-long.jsonl.gz"))
    ledger = Ledger(run)
    assert max(unrecorded(ledger)[:100]) < 1.02 * min(unrecorded(ledger)[:100])
    assert ledger.size_in(100, ledger.lifetimes.step(101).left) < ledger.count(100).input


def test_without_a_cache_count_the_price_is_the_list_price_and_the_best_case_stands_apart():
    first = [said(Role.SYSTEM, 4000)]
    ledger = ledger_of((Call(model="gpt-4.1"), first), (Call(model="gpt-4.1"), [*first, said(Role.USER, 5)]))
    charge = charge_variant(ledger, 2, ledger.run.input(ledger.run.call(2)), first)
    assert charge.cost == charge.cost_without_cache == ledger.count(2).costs.input
    assert charge.cost_with_cache == pytest.approx(charge.cost / 4, rel=0.05)


@pytest.mark.parametrize(
    ("odd_count", "reply"), [(0, []), (50_000, [make_block(Kind.OTHER, Role.ASSISTANT, "searched")])]
)
def test_a_count_that_is_not_the_inputs_size_leaves_later_calls_alone(odd_count, reply):
    builder, blocks = RunBuilder(), []
    for number in range(3):
        blocks = blocks + tool_use(number)
        tokens = odd_count if number == 1 else estimate(blocks, CLAUDE) + HIDDEN
        builder.request(replace(CLAUDE, usage=Usage(tokens)), blocks, reply if number == 1 else ())
    ledger = Ledger(builder.build(Run(id="r", name="r", format="test")))
    assert (unrecorded(ledger)[2], ledger.count(3).scale, ledger.count(3).note) == (HIDDEN, 1, None)


def test_the_unrecorded_start_stays_cached_when_the_first_logged_block_goes():
    blocks = [*tool_use(1), *tool_use(2)]
    first, second = (estimate(some, CLAUDE) + HIDDEN for some in (blocks[:2], blocks))
    usages = (Usage(first, 0, first), Usage(second, first, second - first))
    ledger = ledger_of((replace(CLAUDE, usage=usages[0]), blocks[:2]), (replace(CLAUDE, usage=usages[1]), blocks))
    charge = charge_variant(ledger, 2, blocks[2:], blocks[:2])
    assert charge.read == pytest.approx(HIDDEN, abs=20)
    assert charge.read + charge.written == charge.tokens


@pytest.mark.parametrize(("pause", "share"), [(10, 0.1), (600, 1.25)])
def test_a_variant_that_first_asks_for_a_cache_gets_it_unless_it_would_have_expired(pause, share):
    first = [said(Role.SYSTEM, 4000)]
    second = [*first, said(Role.USER, 5)]
    ledger = ledger_of((replace(CLAUDE, started_at=1e9), first), (replace(CLAUDE, started_at=1e9 + pause), second))
    asking = replace(ledger.run.call(2), params={"cache_control": {"type": "ephemeral"}})
    charge = charge_variant(ledger, 2, second, first, asking)
    assert charge.cost == charge.cost_with_cache == pytest.approx(share * ledger.count(2).costs.input, rel=0.05)
