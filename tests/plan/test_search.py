import json

import pytest

import bloatscope
from bloatscope.analysis.settings import Settings
from bloatscope.experiments.plan import planning
from bloatscope.experiments.survey import survey_trims
from bloatscope.loading.loader import load
from bloatscope.store import plans, reads, user, writes
from bloatscope.tokens.prices import PriceOverride
from bloatscope.trims import join_trims
from ingest.files import TraceFile
from tests.plan.agents import RULES, WORDS, lean, make_run, overequipped, prose, read_plan, spaced, verbose, work_out
from tests.support.runs import assistant, jsonl, system, tool
from tests.support.runs import user as says
from tests.support.stories import stored


def plan_for(store, *runs, **options):
    load(store, [TraceFile.of("log.jsonl", jsonl(runs))])
    (agent,) = work_out(store, **options).agents
    return agent


def test_it_says_so_when_nothing_is_worth_doing(store):
    agent = plan_for(store, *map(lean, range(8)))
    assert agent.verdict.startswith("Nothing is worth doing")
    assert (agent.policy, agent.saving) == ([], None)


def test_the_figures_come_from_runs_that_the_search_did_not_see_and_experiments_agrees(store):
    agent = plan_for(store, *map(spaced, range(10)))
    assert agent.policy == ["shrink-results"]
    searched = [run[0] for run in plans.list_trimmable_runs(store, reads.read_revisions(store))][: agent.searched_runs]
    assert (len(searched), len(agent.checked_runs)) == (4, 6)
    assert set(searched).isdisjoint(agent.checked_runs)
    calls = planning.save_checked_calls(store, agent.name, agent.checked_runs)
    (saving,) = survey_trims(store, calls, [join_trims(agent.policy)]).savings
    assert saving.cost_with_cache.estimate == pytest.approx(agent.saving.share.estimate)
    assert agent.search_estimate != pytest.approx(agent.saving.share.estimate)


def test_changes_are_ranked_and_add_up(store):
    tools = overequipped(0)["tools"]
    agent = plan_for(store, *(spaced(number, tools=tools) for number in range(12)))
    shares = [change.saving.share.estimate for change in agent.changes]
    assert len(shares) == 2
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(agent.saving.share.estimate)


def test_a_tool_that_any_run_calls_stays_even_if_a_filter_hides_that_run(store):
    stored(store, *map(overequipped, range(14)), overequipped(99, "reboot", outcome="failure"))
    user.set_labels(store, {reads.find_run(store, f"equipped-{n}"): user.Label("success") for n in range(14)})
    (agent,) = work_out(store, "outcome=success").agents
    assert (agent.runs, agent.policy) == (14, ["drop-unused-tools:tools=wipe"])
    assert "In 15 runs, none called wipe. 1 run needed a tool that no other run did" in agent.changes[0].risk


def test_a_few_runs_do_not_show_that_a_tool_is_unused(store):
    assert plan_for(store, *map(overequipped, range(7))).policy == []


def test_each_tool_gets_its_own_list_of_fields_which_runs_in_an_agent(store):
    runs = [verbose(n) if n % 2 else verbose(n, "voucher", "get_gift") for n in range(40)]
    agent = plan_for(store, *runs)
    assert set(agent.policy) == {
        "project-fields:fields=payment,tool=get_order",
        "project-fields:fields=voucher,tool=get_gift",
    }
    assert "get_order: keep payment. Drop audit, voucher." in agent.changes[0].lists
    for run, left in ((runs[0], {"voucher": "VOU-7000"}), (runs[1], {"payment": "PAY-9001"})):
        assert json.loads(bloatscope.trim(run["messages"], agent.policy)[3]["content"]) == left


def test_a_list_of_fields_that_fails_on_unseen_runs_is_turned_down(store, monkeypatch):
    stored(store, *(verbose(n, "payment" if n < 5 else "voucher") for n in range(13)))
    order = [(reads.find_run(store, f"verbose-{n}"), 3, 1.0) for n in range(13)]
    monkeypatch.setattr(plans, "list_trimmable_runs", lambda *_: order)
    (agent,) = work_out(store).agents
    assert [fields.kept for fields in agent.used_fields] == [["payment"]]
    assert agent.policy == []
    assert any("fields that are used” would save" in note and "33% of calls" in note for note in agent.notes)


def test_keys_that_are_data_never_enter_the_list_or_the_store(store):
    def run(n):
        result = {"seats": {f"ann{n}@mail.test": f"SEAT-{500 + n}"}, "audit": prose(n, 900)}
        return make_run(f"r{n}", [("find", {}, result), ("book", {"seat": f"SEAT-{500 + n}"}, "ok")])

    assert plan_for(store, *map(run, range(14))).policy == ["project-fields:fields=seats,tool=find"]
    (kept,) = user.list_saved(store, "plan")
    assert not any(text in json.dumps(kept.body) for text in ("mail.test", "SEAT-", "shop", "amber"))


def test_a_trim_that_saves_tokens_and_breaks_the_cache_is_turned_down(store):
    def run(n):
        tools = [tool(word, f"Handles {word}. " * 8) for word in WORDS]
        asked = (f"Is {WORDS[at]} {WORDS[at - 3]} at {n}?" for at in (0, 7, 2, 9, 4, 11, 6))
        said = [message for text in asked for message in (says(text), assistant(f"No, {text[3:-1]} is not."))]
        return {"id": f"r{n}", "model": "gpt-4.1", "tools": tools, "messages": [system(RULES), *said]}

    agent = plan_for(store, *map(run, range(8)))
    assert agent.policy == []
    assert any("match the turn” would cost" in note for note in agent.notes)


def exchanges(number):
    """Requests to Claude with no marker, whose usage shows that nothing was cached."""
    messages = []
    for step in range(4):
        messages = [*messages, says(f"Ticket {number}, part {step}. {prose(step, 40 * number)}")]
        request = {"model": "claude-sonnet-4-5", "max_tokens": 99, "system": RULES, "messages": messages}
        usage = {"input_tokens": len(json.dumps(request)) // 3, "output_tokens": 3, "cache_read_input_tokens": 0}
        reply = {"role": "assistant", "content": [{"type": "text", "text": "Noted."}]}
        yield {"request": request, "response": {"id": f"m{number}-{step}", "type": "message", "usage": usage} | reply}
        messages = [*messages, reply]


def test_claude_without_a_cache_is_told_to_turn_it_on(store):
    agent = plan_for(store, *(record for number in range(8) for record in exchanges(number)))
    assert agent.policy == ["cache-markers"]
    assert 0.3 < agent.saving.share.estimate < 0.7


def test_a_cache_that_the_log_does_not_show_is_a_lead_and_no_saving(store):
    agent = plan_for(store, *(lean(number, model="claude-sonnet-4-5") for number in range(8)))
    assert agent.saving is None
    assert "does not show whether Claude's prompt cache is on" in agent.leads[0]


def test_one_run_proves_nothing_and_three_check_auto(store):
    agent = plan_for(store, spaced(0))
    assert (agent.policy, agent.verdict) == ([], "Nothing is sure to save money yet. Load more runs to tell.")
    assert "too few to rely on" in agent.leads[0]
    agent = plan_for(store, spaced(1), spaced(2))
    assert (agent.policy, agent.searched_runs, len(agent.checked_runs)) == (["shrink-results"], 0, 3)


def test_a_model_with_no_price_gets_shares_and_no_dollars(store):
    agent = plan_for(store, *(spaced(number, model="home-made") for number in range(8)), runs_per_month=1000)
    assert agent.saving.share.low > 0.1
    assert (agent.saving.recorded_usd, agent.saving.monthly_usd) == (None, None)
    assert "$" not in agent.verdict


def test_a_given_volume_is_shared_among_the_agents(store):
    stored(store, *map(spaced, range(6)), *(lean(number, agent="pinger") for number in range(18)))
    report = work_out(store, runs_per_month=4000)
    shop, pinger = report.agents
    assert (shop.name, shop.runs_per_month, pinger.saving) == ("shop", 1000, None)
    assert report.monthly_usd.estimate == pytest.approx(shop.saving.recorded_usd.estimate / 6 * 1000)
    assert report.headline.startswith("1 of 2 agents can cost less")


def test_the_observed_volume_needs_a_day_of_runs(store):
    def timed(number, hours):
        return [record | {"timestamp": 1.76e9 + hours * 3600 + at} for at, record in enumerate(exchanges(number))]

    assert plan_for(store, *timed(1, 0), *timed(2, 1)).runs_per_month is None
    assert plan_for(store, *timed(3, 48)).runs_per_month == pytest.approx(30)


def test_the_result_is_kept_until_its_agent_or_a_price_changes(store):
    def stale():
        return [agent.name for agent in read_plan(store).stale]

    stored(store, *map(spaced, range(6)), *(lean(number, agent="pinger") for number in range(20)))
    work_out(store)
    assert stale() == []
    stored(store, lean(20, agent="pinger"))
    assert (stale(), read_plan(store).overdue) == (["pinger"], [])
    work_out(store)
    writes.delete_runs(store, [reads.find_run(store, "spaced-5")])
    assert [agent.name for agent in read_plan(store).overdue] == ["shop"]
    work_out(store)
    user.save_settings(store, Settings(prices={"gpt-4.1": PriceOverride(input=50)}))
    assert sorted(stale()) == ["pinger", "shop"]
