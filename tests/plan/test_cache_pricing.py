from bloatscope.tokens.caching import charge_variant
from ingest.model import revise
from tests.plan.agents import make_run, prose
from tests.support.runs import analysed


def price_change(model, blocks_back):
    """Return the share of the last call's cached cost to its full cost, once one earlier block has changed."""
    messages = make_run("long", [("look", {"at": step}, prose(step, 200)) for step in range(30)])["messages"]
    ledger = analysed(messages, model=model).ledger
    previous, blocks = (list(ledger.run.input(call)) for call in ledger.run.calls[-2:])
    blocks[-blocks_back] = revise(blocks[-blocks_back], text="[masked]")
    paid = charge_variant(ledger, len(ledger.run.calls), blocks, previous)
    return paid.cost_with_cache / paid.cost_without_cache


def test_claude_loses_the_whole_conversation_to_a_change_far_from_its_marker():
    assert price_change("claude-sonnet-4-5", 5) < 0.3
    assert price_change("claude-sonnet-4-5", 31) > 1
    assert price_change("gpt-4.1", 31) < 0.7
