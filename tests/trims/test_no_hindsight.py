"""A trim that declares no hindsight gives the same request whatever happened after the call."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import to_builtins
from msgspec.structs import replace

from bloatscope.analysis.facts.scanned import Scan, claim_missed_fact
from bloatscope.analysis.pipeline import Notes, analyse
from bloatscope.demo import INCIDENTS
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.trims import parse_trim
from bloatscope.trims.context import CallContext
from ingest.model import Usage
from tests.replay.scenes import incident
from tests.support.conversations import request_in
from tests.support.runs import analysed, assistant, read, shared, tool, tool_turn, user
from tests.trims.strategies import RULES, SPELLINGS, TOOLS, conversations

WITHOUT_HINDSIGHT = [spelling for spelling in SPELLINGS if not parse_trim(spelling).hindsight]


def end_before_reply(context):
    """The same call in a run that was cut off as the request went out."""
    run, call = context.run, context.call
    end = call.reply[0]
    calls = (*run.calls[: context.number - 1], replace(call, reply=(end, end), usage=Usage()))
    return CallContext(analyse(replace(run, blocks=run.blocks[:end], calls=calls, outcome=None)), context.number)


def list_differing_trims(context, spellings=WITHOUT_HINDSIGHT):
    def send(context, spelling):
        plan = Plan(context, Recipe((spelling,)))
        return plan.trimmed.request, plan.prompts.wanted

    cut = end_before_reply(context)
    return [spelling for spelling in spellings if send(context, spelling) != send(cut, spelling)]


@settings(max_examples=40)
@given(turns=conversations, data=st.data())
def test_cutting_a_generated_run_changes_nothing(turns, data):
    request = request_in("openai-chat", RULES, TOOLS, [*turns, ("assistant", "Done.")])
    analysis = analysed(request["messages"], tools=request["tools"])
    assert not list_differing_trims(CallContext(analysis, data.draw(st.integers(1, len(analysis.run.calls)))))


@pytest.mark.parametrize("name", [incident.name for incident in INCIDENTS])
def test_cutting_an_incident_changes_nothing(name):
    assert not list_differing_trims(incident(name))


@pytest.mark.parametrize("folder", ["tau2-bench", "mini-swe-agent/v2"])
def test_cutting_a_real_run_changes_nothing(folder):
    files = sorted(shared(f"corpus/{folder}").glob("*.gz"))[:2]
    runs = [run for file in files for run in read(file)[0][:2]]
    assert runs
    for analysis in map(analyse, runs):
        for number in range(3, min(len(analysis.run.calls), 20), 4):
            assert not list_differing_trims(CallContext(analysis, number)), (analysis.run.name, number)


def test_the_comparison_catches_a_trim_that_looks_ahead():
    messages = [user("Hi"), *tool_turn("get_item", {}, "ok"), assistant("Done.")]
    context = CallContext(analysed(messages, tools=[tool("get_item")]), 1)
    assert list_differing_trims(context, ["drop-unused-tools"])


def test_the_history_ends_with_the_request():
    messages = [user("Hi"), assistant("Hello."), user("My order?"), assistant("It is lost."), user("Oh no.")]
    history = CallContext(analysed([*messages, assistant("Sorry.")], outcome="failure"), 2).history
    assert [block.text for block in history.run.blocks] == ["Hi", "Hello.", "My order?"]
    assert (len(history.run.calls), history.run.output(history.call), history.run.outcome) == (2, [], None)


def test_what_the_user_dismissed_or_marked_is_heeded():
    def order(status, call_id):
        return tool_turn("get_order", {"order_id": "W1"}, {"order_id": "W1", "status": status}, call_id)

    talk = [user("I want the grand one."), *order("pending", "a"), *order("sent", "b"), user("Hm, the wee one.")]
    analysis = analysed([*talk, assistant("Done.")])
    scan = Scan(model="", claims=(claim_missed_fact(analysis.ledger, "grand one", "wee one", "size"),), calls=3)
    (status,) = (fact for fact in analysis.facts if fact.old == "pending")
    facts = [fact for fact in analyse(analysis.run, notes=Notes(scanned=(to_builtins(scan),))).facts if fact != status]
    context = CallContext(dataclasses.replace(analysis, facts=facts, dismissed=frozenset({status.id})), 3)
    sent = str(Plan(context, Recipe(("drop-superseded",))).trimmed.request)
    assert "pending" in sent and "grand" not in sent
