"""A token counts under one finding only, and is priced at what was paid."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.analysis.facts.model import Cause, Fact
from bloatscope.analysis.findings import find_findings, group_findings
from bloatscope.analysis.findings.model import Finding, Harm, Waste
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.analysis.findings.waste import WasteCounter, count_waste_by_call
from bloatscope.text.marks import Mark
from tests.support.findings import diagnosed, logged, of_kind, prose, record
from tests.support.runs import analysed, assistant, system, tool, tool_turn, user

RESULTS = [
    record(1, 20),
    record(2, 20),
    prose(3, 60),
    "Error: try again",
    {"id": 7, "state": "a"},
    {"id": 7, "state": "b"},
]
TOOLS = ["get_item", "search_docs", "send_item"]
turns = st.tuples(st.sampled_from(TOOLS), st.integers(0, 1), st.sampled_from(RESULTS), st.booleans())


@given(st.lists(turns, min_size=1, max_size=8), st.integers(2, 40), st.sampled_from([None, 40, 900]), st.booleans())
def test_waste_never_exceeds_a_block_or_a_call(steps, kept, reported, repeats):
    messages = [system(prose(0, 60)), user(prose(0 if repeats else 1, 60))]
    for at, (name, argument, result, speaks) in enumerate(steps):
        messages += tool_turn(name, {"id": argument}, result, f"c{at}") + [assistant("Fine."), user("Go on.")] * speaks
    records = logged([*messages, assistant("Done.")], lambda history, _: history[-kept:], tools=list(map(tool, TOOLS)))
    for line in records if reported else ():
        line["response"]["usage"] = {"prompt_tokens": reported, "completion_tokens": 0}
    eager = {"large_result_tokens": 1, "spent_after_calls": 1, "spent_result_tokens": 1, "duplicate_tokens": 2}
    analysis = diagnosed(records, cache_break_tokens=1, **eager)
    ledger, claims = analysis.ledger, [waste for finding in analysis.findings for waste in finding.waste]

    by_call = count_waste_by_call(ledger, analysis.findings)
    for number, call in enumerate(analysis.run.calls, 1):
        assert by_call[number - 1] <= ledger.count(number).input
        for position in call.positions():
            claimed = sum(w.tokens for w in claims if w.position == position and w.first <= number <= w.last)
            assert claimed <= ledger.tokens[position]
    assert sum(finding.tokens for finding in analysis.findings) <= sum(count.input for count in ledger.counts)
    assert sum(finding.cost or 0 for finding in analysis.findings) <= sum(count.cost for count in ledger.counts)


def chat(turns):
    return [message for n in range(turns) for message in (user(prose(n, 40)), assistant("Yes."))]


def test_the_earlier_finding_keeps_what_both_claim():
    ledger = diagnosed(logged(chat(4))).ledger
    tally, size = WasteCounter(ledger), ledger.tokens[0]

    def settle(kind, tokens, first):
        waste = (Waste(0, tokens, first, 4),)
        return tally.settle(Finding(kind=kind, subject="", call=first, last_call=4, detail="", waste=waste)).tokens

    assert settle("superseded-fact", 10, 3) == 20
    assert settle("superseded-fact", 5, 4) == 5
    assert settle("spent-result", size, 2) == 3 * size - 25
    assert settle("oversized-result", size, 2) == 0


def test_cached_waste_is_priced_at_the_cached_rate():
    def cost(cached_share):
        records = logged(chat(3), tools=[tool("idle", prose(9, 300))])
        for line, count in zip(records, diagnosed(records).ledger.counts, strict=True):
            details = {"cached_tokens": int(count.input * cached_share)}
            line["response"]["usage"] = {"prompt_tokens": count.input, "prompt_tokens_details": details}
        (finding,) = of_kind(diagnosed(records), "unused-tool")
        return finding.cost / finding.tokens * 1e6

    assert (cost(0), cost(1)) == (pytest.approx(2, rel=0.01), pytest.approx(0.5, rel=0.01))


def test_an_unknown_price_gives_no_cost():
    (finding,) = analysed(chat(1), model="nobody-knows", tools=[tool("idle")]).findings
    assert (finding.tokens > 0, finding.cost) == (True, None)


def test_groups_rank_by_harm_then_cost():
    def finding(kind, cost, harm=Harm.COST):
        return Finding(kind=kind, subject="x", call=1, last_call=1, detail="", cost=cost, harm=harm)

    findings = [finding("unused-tool", 0.3), finding("unused-tool", 0.4), finding("spent-result", 0.6)]
    findings += [finding("superseded-fact", 0.01, Harm.RISK), finding("repeated-action", None, Harm.INCIDENT)]
    order = [group.kind for group in group_findings(findings)]
    assert order == ["repeated-action", "superseded-fact", "unused-tool", "spent-result"]


def test_a_superseded_value_is_waste_only_while_it_is_superseded_and_sent():
    fact = Fact(id="f", key="k", old="a", new="b", old_marks=(Mark(0),), new_mark=Mark(2), call=2, until_call=3)
    ledger = diagnosed(logged(chat(4))).ledger
    (finding,) = find_findings(ledger, [fact], Thresholds())
    assert (finding.call, finding.last_call, finding.tokens, finding.fact_id) == (2, 3, 2 * ledger.tokens[0], "f")

    forgetful = diagnosed(logged(chat(4), lambda history, _: history[-1:])).ledger
    assert not find_findings(forgetful, [fact], Thresholds())


def test_the_costliest_kind_is_among_the_first_three():
    common = {"subject": "x", "call": 1, "last_call": 1, "detail": ""}
    incidents = ("stale-use", "error-loop", "false-success", "lost-instructions")
    findings = [Finding(kind=kind, harm=Harm.INCIDENT, **common) for kind in incidents]
    groups = group_findings([*findings, Finding(kind="cache-expired", cost=9, **common)])
    assert [group.kind == "cache-expired" for group in groups] == [False, False, True, False, False]


@pytest.mark.parametrize(("cause", "harm"), [("agent", Harm.NOTE), ("user", Harm.RISK), ("outside", Harm.RISK)])
def test_what_the_agent_itself_replaced_is_a_note(cause, harm):
    fact = Fact(id="f", key="k", old="a", new="b", old_marks=(Mark(0),), new_mark=Mark(2), call=2, cause=Cause(cause))
    (finding,) = find_findings(diagnosed(logged(chat(4))).ledger, [fact], Thresholds())
    assert finding.harm is harm


def test_a_change_that_is_only_likely_is_a_note_and_says_so():
    fact = Fact(id="f", key="k", old="a", new="b", old_marks=(Mark(0),), new_mark=Mark(2), call=2, certain=False)
    (finding,) = find_findings(diagnosed(logged(chat(4))).ledger, [fact], Thresholds())
    assert finding.harm is Harm.NOTE and "may have been replaced" in finding.detail
