from itertools import chain

import pytest
from msgspec.structs import replace

from bloatscope.analysis.pipeline import analyse
from bloatscope.demo import load_demo
from bloatscope.experiments import savings, sentences
from bloatscope.experiments.design import USUAL_TRIMS
from bloatscope.experiments.savings import measure_run
from bloatscope.experiments.survey import survey_trims
from bloatscope.replay.assembly import open_call
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.store import reads
from bloatscope.trims.context import CallContext
from ingest.model import Usage
from tests.experiments.shop import HARMFUL, HARMLESS, REFUND_CALL, RULES, refund, sampled, stock
from tests.support.runs import analysed, assistant, run_of, system, tool_turn, user
from tests.support.stories import stored


def measured(store, *trims):
    return survey_trims(store, sampled(store), trims)


def test_each_trim_is_tried_alone_over_every_call(store):
    stock(store, 3)
    both = {one.trim: one for one in measured(store, HARMFUL, HARMLESS).savings}
    masked, dropped = both[HARMFUL], both[HARMLESS]
    assert (masked.calls, masked.changed, masked.guarded, masked.risk) == (12, 6, 3, 0.25)
    assert {run.first_warning[0] for run in masked.runs} == {REFUND_CALL}
    assert (dropped.changed, dropped.guarded, dropped.hindsight) == (12, 0, True)
    (baseline,) = store.rows("SELECT sum(estimated_tokens) AS tokens FROM calls")
    for saving in both.values():
        assert sum(run.before.tokens for run in saving.runs) == pytest.approx(baseline["tokens"], rel=0.01)
        assert 0 < saving.tokens.low <= saving.tokens.estimate <= saving.tokens.high < 0.5


@pytest.mark.parametrize("story", ["old-address", "forgotten-rule"])
def test_the_figures_are_those_that_replay_gives_call_by_call(store, story):
    load_demo(store, only=[story])
    start = open_call(store, reads.read_analysis(store, reads.find_run(store, story)), 1)
    billed = [number for number, call in enumerate(start.run.calls, 1) if not call.error]
    for trim, saving in measure_run(start, USUAL_TRIMS).items():
        plans = [Plan(start.at(number), Recipe((trim,))) for number in billed]
        saved = sum(plan.charges[0].tokens - plan.charges[1].tokens for plan in plans)
        assert saving.before.tokens - saving.after.tokens == saved, trim
        assert saving.guarded == sum(bool(plan.guards) for plan in plans), trim


def long_chat(model):
    turns = [(user(f"Topic {turn}: " + "words " * 300), assistant(f"Noted {turn}.")) for turn in range(14)]
    messages = [system("Be brief."), *(message for turn in turns for message in turn)]
    return {"id": model, "model": model, "messages": messages}


def test_a_trim_that_breaks_the_cache_saves_tokens_and_costs_more(store):
    stored(store, long_chat("gpt-4.1"))
    found = measured(store, "sliding-window:messages=15")
    (saving,) = found.savings
    assert saving.gain == saving.cost_with_cache and saving.cost == saving.cost_without_cache
    assert saving.gain.estimate < 0 < saving.tokens.estimate == pytest.approx(saving.cost.estimate)
    assert "yet raises the cost" in sentences.recommend(found)[-1].claim


def test_a_model_that_was_not_asked_to_cache_gets_no_discount(store):
    stored(store, long_chat("claude-sonnet-4-5"))
    (saving,) = measured(store, "sliding-window:messages=15").savings
    assert saving.cost.estimate == pytest.approx(saving.tokens.estimate)


@pytest.mark.parametrize("trim", ["sliding-window", "mask-results:step=7"])
def test_a_long_run_is_scaled_up_from_stretches_of_it(monkeypatch, trim):
    steps = (tool_turn("read", {"page": step}, f"Page {step}. " + "words " * 60, f"c{step}") for step in range(150))
    context = CallContext(analysed([system(RULES), user("Read it all."), *chain.from_iterable(steps)]), 1)
    scaled = measure_run(context, [trim])[trim]
    monkeypatch.setattr(savings, "MOST_CALLS", 150)
    whole = measure_run(context, [trim])[trim]
    assert (scaled.calls, whole.calls, whole.scale) == (100, 150, 1)
    assert scaled.before.tokens == pytest.approx(whole.before.tokens, rel=0.02)
    assert scaled.after.cost / scaled.before.cost == pytest.approx(whole.after.cost / whole.before.cost, abs=0.04)


def test_an_unknown_price_is_never_zero(store):
    stored(store, refund(1, model="home-made"))
    found = measured(store, HARMFUL, "tool-budget", "summarize")
    assert found.savings[0].cost is None and found.savings[0].dollars_saved is None
    assert "would cut input tokens" in sentences.recommend(found)[0].claim
    said = " ".join([*sentences.list_notes(found), *sentences.list_omissions(found)])
    assert "has no price" in said and "window is unknown" in said and "only with a model: “Summarise" in said


def test_tokens_that_the_log_lacks_stay_in_the_bill():
    run = run_of({"model": "gpt-4.1", "messages": [system(RULES), user("Hello."), assistant("Hello.")]})
    analysis = analyse(replace(run, calls=(replace(run.calls[0], usage=Usage(50_000), tools_known=False),)))
    assert analysis.ledger.count(1).input == 50_000
    assert measure_run(CallContext(analysis, 1), ["dedupe"])["dedupe"].before.tokens == pytest.approx(50_000, rel=0.01)


def test_hindsight_is_never_recommended_as_low_risk(store):
    stock(store, 2)
    claims = [sentence.claim for sentence in sentences.recommend(measured(store, HARMFUL, HARMLESS))]
    assert not any("low risk" in claim for claim in claims)
    assert any(claim.startswith("“Drop unused tools” would cut input cost by up to") for claim in claims)


def test_only_what_is_new_is_measured_again(store):
    stock(store, 2)
    measured(store, HARMFUL)
    stored(store, refund(7))
    worked = []
    survey_trims(store, sampled(store), [HARMFUL], lambda done, total: worked.append(total))
    assert worked == [3]


def test_a_survey_shows_what_it_has_each_time_that_has_doubled(store):
    stock(store, 6)
    previews = []
    whole = survey_trims(store, sampled(store), [HARMFUL], preview=lambda *seen: previews.append(seen))
    assert [done for _, done in previews] == [2, 4]
    assert all(early.savings[0].runs == whole.savings[0].runs[:done] for early, done in previews)
