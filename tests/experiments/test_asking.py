import threading

import pytest

from bloatscope.demo import load_demo
from bloatscope.experiments import running, sentences, sets, tables
from bloatscope.experiments.design import Design
from bloatscope.experiments.results import load_results
from bloatscope.experiments.statistics import TOLERATED_LOSS
from bloatscope.replay.trials import load_trial
from bloatscope.store import writes
from bloatscope.text.verdict import Verdict
from ingest.errors import Refusal
from tests.experiments.shop import HARMFUL, HARMLESS, REFUND_CALL, ask, reads_its_input, refunds, stock
from tests.replay.scenes import ships_to_the_first_address
from tests.support.model_server import Calls, Ends, Raw, model_server
from tests.support.runs import assistant, system, user
from tests.support.stories import stored


def test_a_harmful_trim_is_found_beside_a_harmless_one(store):
    stock(store)
    with model_server(reads_its_input) as server:
        results = ask(store, server.endpoint(), refunds(store), HARMLESS, HARMFUL)
    assert len(server.requests) == 30 and results.complete
    harmful, harmless = results.arms
    assert (harmful.trim, harmful.result, harmful.broken) == (HARMFUL, Verdict.WORSE, 10)
    assert (harmful.baseline.agreement, harmful.trimmed.agreement) == (1, 0)
    assert (harmful.trimmed.right_tool, harmful.trimmed.well_formed) == (1, 1)
    assert harmful.trimmed.cost_per_good_reply is None
    assert (harmless.result, harmless.broken) == (Verdict.TOO_FEW, 0)
    assert 0 < harmless.trimmed.cost_per_good_reply < harmless.baseline.cost_per_good_reply
    first = results.tried[0]
    assert (first.trim, first.call.number, first.pair.warned) == (HARMFUL, REFUND_CALL, True)
    replay = load_trial(store, first.pair.replay)
    assert replay.recipe.trims == (HARMFUL,) and "unknown" in replay.answers["trimmed"][0].said


def test_a_model_that_fails_untrimmed_too_blames_and_clears_no_trim(store):
    stock(store)
    calls = sets.pick_calls(store, [f"refund-{run}:{call}" for run in range(10) for call in (1, 4)])
    with model_server(lambda seen: Calls("refund", {"payment": 5})) as server:
        results = ask(store, server.endpoint(), calls, HARMLESS)
    (arm,) = results.arms
    assert (arm.result, arm.broken, arm.baseline.well_formed, arm.baseline.right_tool) == (
        Verdict.TOO_FEW,
        0,
        0,
        0.5,
    )
    assert arm.difference.low > -TOLERATED_LOSS
    assert "Even untrimmed" in sentences.state_verdicts(results)[0].evidence


def test_where_the_recording_is_the_mistake_departing_from_it_is_good(store):
    load_demo(store, only=["old-address"])
    with model_server(ships_to_the_first_address) as server:
        (arm,) = ask(store, server.endpoint(), sets.pick_calls(store, ["old-address:31"]), "drop-superseded").arms
    assert (arm.baseline.stale_uses, arm.trimmed.stale_uses, arm.fixed, arm.trimmed.agreement) == (1, 0, 1, 0)


def test_a_call_that_no_trim_changes_is_not_paid_for(store):
    stock(store, 1)
    with model_server() as server:
        results = ask(store, server.endpoint(), sets.pick_calls(store, ["refund-0:1"]), HARMFUL)
    assert not server.requests and results.complete
    assert "the model was not asked" in sentences.state_verdicts(results)[0].claim


def test_the_cap_holds_over_sittings_and_nothing_is_paid_twice(store):
    stock(store, 4)
    calls = refunds(store, 4)
    with model_server(reads_its_input) as server:
        stopped = ask(store, server.endpoint(), calls, HARMFUL, cap=0.02)
        sent = len(server.requests)
        assert 0 < sent < 8 and not stopped.complete and 0 < stopped.experiment.spent <= 0.02
        assert "spending cap" in next(sentences.list_problems(stopped))
        assert len(running.forecast(store, stopped.experiment, server.endpoint())) == 8 - sent
        assert ask(store, server.endpoint(), calls, HARMFUL, cap=0.02).experiment.spent <= 0.02
        finished = ask(store, server.endpoint(), calls, HARMFUL)
        assert finished.complete and finished.experiment.id == stopped.experiment.id
        assert len(server.requests) == len({seen.text for seen in server.requests}) == 8
        ask(store, server.endpoint(), calls, HARMFUL, HARMLESS)
        assert len(server.requests) == 12, "a new trim reuses the baseline's replies"
        ask(store, server.endpoint("gpt-4o"), calls, HARMFUL)
        assert len(server.requests) == 20, "another model's replies are its own"


def test_stop_returns_at_once_from_a_hung_model_and_only_one_experiment_runs_at_a_time(store):
    stock(store, 4)
    calls, arrived, release = refunds(store, 4), threading.Event(), threading.Event()

    def slow(seen):
        arrived.set()
        release.wait()
        return reads_its_input(seen)

    with model_server(slow) as server:
        planned = running.prepare(store, Design((HARMFUL,)), calls, server.endpoint(), 1)
        runner = running.ExperimentRunner(store, planned, server.endpoint(), 5.0, 2)
        job = runner.start()
        arrived.wait()
        with pytest.raises(Refusal, match="Another experiment"):
            ask(store, server.endpoint(), calls, HARMLESS)
        job.sender.cancel()
        assert job.ended.wait(30), "the server has not answered, and must not be waited for"
        release.set()
        stopped = load_results(store, runner.experiment)
        abandoned = stopped.experiment.receipt
        assert abandoned.requests == abandoned.estimated <= 2 and abandoned.dollars > 0 and not stopped.complete
        finished = ask(store, server.endpoint(), calls, HARMFUL)
    assert finished.complete and len(server.requests) == finished.experiment.receipt.requests == 8 + abandoned.requests


def test_a_failed_request_is_never_judged_and_is_asked_again(store):
    stock(store, 2)
    down = {"A-1"}
    script = lambda seen: Raw(500) if any(order in seen.text for order in down) else reads_its_input(seen)  # noqa: E731
    with model_server(script) as server:
        partial = ask(store, server.endpoint(), refunds(store, 2), HARMLESS)
        assert (partial.done, len(partial.tried), partial.broken) == (1, 1, [])
        assert "2 requests failed" in " ".join(sentences.list_problems(partial))
        down.clear()
        assert ask(store, server.endpoint(), refunds(store, 2), HARMLESS).complete
    assert len(server.requests) == 6


@pytest.mark.parametrize(("status", "reason"), [(500, "in a row failed"), (401, "did not accept the key")])
def test_a_server_that_keeps_failing_ends_the_experiment_early(store, status, reason):
    stock(store)
    with model_server(lambda seen: Raw(status)) as server:
        results = ask(store, server.endpoint(key="sk-secret"), refunds(store), HARMLESS, workers=1)
    assert reason in results.experiment.stopped and len(server.requests) <= 6
    assert "sk-secret" not in str(store.rows("FROM saved"))


def test_a_summary_is_written_once_and_its_cost_counts(store):
    stock(store, 1)
    with model_server(reads_its_input) as server:
        endpoint, calls = server.endpoint(), refunds(store, 1)
        planned = running.prepare(store, Design(("summarize:keep=2",)), calls, endpoint, 2)
        assert len(running.forecast(store, planned, endpoint)) == 5
        results = ask(store, endpoint, calls, "summarize:keep=2", repeats=2)
        ask(store, endpoint, calls, "summarize:keep=2", repeats=2)
    assert len(server.requests) == 5 and "The user wants a refund." in str([seen.text for seen in server.requests])
    (one,) = results.broken
    replay = load_trial(store, one.pair.replay)
    (written,) = replay.written.values()
    assert one.pair.trimmed[0].cost == pytest.approx(replay.answers["trimmed"][0].cost + written.cost)


def test_deleting_a_run_deletes_the_replies_to_it(store):
    stock(store, 1)
    calls = refunds(store, 1)
    with model_server(reads_its_input) as server:
        ask(store, server.endpoint(), calls, HARMFUL)
    assert "PAY-9000" in str(store.rows("FROM saved"))
    writes.delete_runs(store, list(calls.calls))
    assert "PAY-9000" not in str(store.rows("FROM saved"))


def test_a_call_that_a_trim_refuses_is_not_counted_as_done(store):
    stock(store, 2)
    with model_server() as server:
        results = ask(store, server.endpoint(), refunds(store, 2), "drop-unused-tools:scope=nonsense")
    assert (results.done, results.refused, results.complete, server.requests) == (0, 2, True, [])
    assert "0 of 2 calls done, 2 refused" in sentences.write_receipt(results)
    assert "could not be tried on" in " ".join(sentences.list_problems(results))


def test_requests_that_the_provider_refuses_are_not_counted_as_answered(store):
    stock(store, 1)
    with model_server(lambda seen: Raw(400)) as server:
        planned = running.prepare(store, Design((HARMFUL,)), refunds(store, 1), server.endpoint(), 1)
        job = running.ExperimentRunner(store, planned, server.endpoint(), 5.0).start(2)
        job.ended.wait()
    assert "0 of up to 2 answered, 2 failed" in job.describe_progress() and not load_results(store, planned).done


def test_carried_on_it_reports_the_runs_that_kept_their_actions_and_their_cost(store):
    stock(store, 3)
    calls = sets.pick_calls(store, [f"refund-{number}:1" for number in range(3)])
    with model_server(reads_its_input) as server:
        planned = running.prepare(store, Design((HARMFUL, HARMLESS)), calls, server.endpoint(), 1, steps=None)
        most = len(running.forecast(store, planned, server.endpoint()))
        results = ask(store, server.endpoint(), calls, HARMFUL, HARMLESS, steps=None)
    assert len(server.requests) <= most <= 36 and results.complete
    harmful, harmless = results.arms
    assert [side.kept for side in (*harmful.kept, *harmless.kept)] == [3, 0, 3, 3]
    before, after = harmless.kept
    assert 0 < after.cost_per_kept_run < before.cost_per_kept_run and harmful.kept[1].cost_per_kept_run is None
    assert any("3 of 3 runs kept their actions, at $" in one.claim for one in sentences.state_verdicts(results))
    assert tables.export_replies(results)[0]["runs_kept"] == 0
    trial = load_trial(store, results.broken[0].pair.replay)
    assert results.broken[0].pair.warned, "a guard fires at a later step"
    assert "unknown" in trial.paths["trimmed"][0][-1].said


def test_words_alone_are_not_compared_unless_a_model_judges_them(store):
    messages = [user("Paint it blue."), assistant("OK."), user("Which colour?"), assistant("Blue.")]
    stored(
        store,
        *({"id": f"hall-{n}", "model": "gpt-4.1", "messages": [system(f"Shop {n}."), *messages]} for n in range(8)),
    )
    calls = sets.pick_calls(store, [f"hall-{number}:2" for number in range(8)])

    def script(seen):
        if "Answer this question" in seen.text:
            return "YES" if "Agent: Blue" in seen.text else "NO"
        return "Blue." if "Paint it blue" in seen.text else "Red."

    with model_server(script) as server:
        verdicts = [
            ask(store, server.endpoint(), calls, "sliding-window:messages=1", judge=judge).arms[0].result
            for judge in ("", "model:Is the colour right?")
        ]
    assert verdicts == [Verdict.NOTHING_COMPARED, Verdict.WORSE] and len(server.requests) == 16 + 16


def test_replies_to_a_cut_input_are_not_judged(store):
    stock(store, 1)
    with model_server(lambda seen: Ends("What?", counted=512)) as server:
        results = ask(store, server.endpoint(), refunds(store, 1), HARMLESS)
    assert not results.arms and "The server counted 512" in " ".join(sentences.list_problems(results))
