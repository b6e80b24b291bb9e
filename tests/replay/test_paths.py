"""Carrying a replay on, with the recording in place of the tools and the user."""

import json

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from bloatscope.analysis.pipeline import analyse
from bloatscope.cli import app
from bloatscope.demo import load_demo
from bloatscope.providers.answers import Answer, ToolCall
from bloatscope.replay import summary, trials
from bloatscope.replay.assembly import name_path, open_path
from bloatscope.replay.recording import Ending, RecordedTail
from bloatscope.text.verdict import Verdict
from bloatscope.trims.context import CallContext
from ingest.model import Kind, Role, revise
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, incident, make_runner, ships_and_confirms
from tests.replay.test_receipts import PROVIDERS
from tests.support.conversations import MODELS, request_in
from tests.support.model_server import Calls, Raw, model_server
from tests.support.provider_rules import check_request
from tests.support.runs import analysed, assistant, run_of, tool, tool_turn, user

WORDS = Answer(text="Here it is.")
NOTES = "carried north by road " * 30


def calling(name, **arguments):
    return Answer(tool_calls=(ToolCall(name, json.dumps(arguments)),))


@pytest.fixture(scope="module")
def shop():
    messages = [
        user("Where is W1?"),
        *tool_turn("get_order", {"id": "W1", "full": 1}, f"pending, {NOTES}", "a"),
        assistant("It is pending."),
        user("Cancel it."),
        *tool_turn("cancel", {"id": "W1"}, f"done, {NOTES}", "b"),
        *tool_turn("get_order", {"id": "W1", "full": 1}, "cancelled", "c"),
        assistant("It is cancelled."),
    ]
    return CallContext(analysed(messages, tools=[tool("get_order"), tool("cancel")]), 1)


def what_followed(path):
    return [item.text.partition(",")[0] for step in path.steps for item in (*step.results, *step.heard)]


LOOK, CANCEL = calling("get_order", full=1.0, id=" W1", note=None), calling("cancel", id="W1")


def test_calls_match_by_normalised_arguments_and_get_the_result_of_their_own_turn(shop):
    recording = RecordedTail(shop, None)
    path = recording.follow([LOOK, WORDS, CANCEL, LOOK, WORDS])
    assert what_followed(path) == ["pending", "Cancel it.", "done", "cancelled"]
    assert (path.ending, path.find_departure(recording.recorded)) == (Ending.FINISHED, None)


def test_a_path_may_skip_or_repeat_a_look_up(shop):
    recording = RecordedTail(shop, None)
    skipping = recording.follow([WORDS, CANCEL, WORDS])
    assert (what_followed(skipping), skipping.ending) == (["Cancel it.", "done"], Ending.FINISHED)
    assert skipping.find_departure(recording.recorded) == 1
    assert what_followed(recording.follow([LOOK, LOOK])) == ["pending", "pending"]


def test_a_call_that_the_recording_lacks_ends_the_path_unless_its_result_is_typed(shop):
    answers = [WORDS, calling("cancel", id="W2"), WORDS]
    path = RecordedTail(shop, None).follow(answers)
    assert (path.ending, len(path.steps), path.unanswered[0].name) == (Ending.UNANSWERED, 2, "cancel")
    typed = RecordedTail(shop, None).follow(answers, {"cancel": "no such order"})
    assert (typed.ending, what_followed(typed)[-1], typed.steps[1].typed) == (Ending.FINISHED, "no such order", True)


@pytest.mark.parametrize(
    ("steps", "answers", "ending", "length"),
    [
        (2, [LOOK, WORDS, CANCEL], Ending.LAST_STEP, 2),
        (None, [LOOK] * 99, Ending.RAN_ON, 15),
        (None, [LOOK, Answer(text="It is", cut_short=True)], Ending.BROKEN, 2),
        (None, [LOOK, Answer(error="HTTP 500")], Ending.FAILED, 2),
        (None, [LOOK], Ending.OPEN, 1),
    ],
)
def test_every_path_ends_and_says_how(shop, steps, answers, ending, length):
    path = RecordedTail(shop, steps).follow(answers)
    assert (path.ending, len(path.steps)) == (ending, length)


def test_a_command_written_in_the_text_gets_only_its_own_output():
    run = analysed([user("Fix it."), assistant("Look.\n```bash\nls\n```"), user("a.py"), assistant("Done.")]).run
    blocks = tuple(revise(one, kind=Kind.TOOL_RESULT) if one.text == "a.py" else one for one in run.blocks)
    recording = RecordedTail(CallContext(analyse(replace(run, blocks=blocks)), 1), None)
    assert what_followed(recording.follow([Answer(text="First:\n```sh\nls\n```")])) == ["a.py"]
    assert recording.follow([Answer(text="```bash\nrm a.py\n```")]).ending is Ending.UNANSWERED


def plays_the_shop(seen):
    done = sum(message["role"] == "assistant" for message in seen.body["messages"])
    look = Calls("get_order", {"id": "W1", "full": 1})
    return [look, "Pending.", Calls("cancel", {"id": "W1"}), look, "Cancelled."][done]


def test_the_trim_is_applied_afresh_at_every_step_and_only_on_its_own_side(shop):
    with model_server(plays_the_shop) as server:
        (runner := make_runner(shop, server, "mask-results:keep=1", judge="same-action", steps=None)).replay(1)
    assert not runner.plan.differs and len(server.requests) == runner.trial.receipt.requests == 10
    last = [seen for seen in server.requests if len(seen.body["messages"]) == 9]
    assert sorted(seen.text.count(NOTES) for seen in last) == [0, 2]
    assert all("Pending." in seen.text and "It is pending." not in seen.text for seen in last)
    for seen in server.requests:
        check_request("openai-chat", seen.body)
    assert summary.judge_trial(runner.trial, runner.make_judge()).trimmed.good == 1


def test_a_summary_is_written_anew_as_the_path_grows(shop):
    def script(seen):
        return f"Summary {len(seen.text)}." if "Summarise it" in seen.text else "Yes."

    with model_server(script) as server:
        (runner := make_runner(shop, server, "summarize:keep=1", steps=None)).replay(1)
    (summary_text,) = runner.trial.texts.values()
    assert sum(summary_text in seen.text for seen in server.requests) == 1


@pytest.mark.parametrize("recorded", MODELS)
@pytest.mark.parametrize("asked", ["openai-chat", "openai-responses", "anthropic-messages", "gemini"])
def test_every_step_is_a_valid_request_in_every_pair_of_dialects(recorded, asked):
    turns = [
        ("user", "Where are my orders?"),
        ("tools", "", [("get_order", {"id": name}, {"note": f"{name} {NOTES}"}) for name in "ab"]),
        ("tools", "", [("get_order", {"id": "c"}, {"note": "last"})]),
    ]
    bodies = [request_in(recorded, "Be brief.", ["get_order"], turns[:length]) for length in (1, 2, 3)]
    records = [{"run_id": "r", "model": MODELS[recorded], "request": body} for body in bodies]
    for record, name in zip(records, ["a", "c", None], strict=True):
        call = {"id": "x", "function": {"name": "get_order", "arguments": json.dumps({"id": name})}}
        record["response"] = {"choices": [{"message": {"tool_calls": [call]} if name else {"content": "Here."}}]}
    names = iter("bac" + "-" + "bac" + "-")

    def script(seen):
        return "Here." if (name := next(names)) == "-" else Calls("get_order", {"id": name})

    with model_server(script) as server:
        endpoint = server.stand_in(PROVIDERS[asked], MODELS[asked])
        context = CallContext(analyse(run_of(*records)), 1)
        (
            runner := make_runner(context, server, "mask-results:keep=1", endpoint=endpoint, steps=None, workers=1)
        ).replay(1)
    assert [len(path) for paths in runner.trial.paths.values() for path in paths] == [4, 4]
    for seen in server.requests:
        check_request(runner.plan.dialect, seen.body)
        assert "skip_thought" not in seen.text, "the model's own signature goes back to it"


def test_a_failed_step_is_tried_again_and_nothing_before_it(shop):
    failing = [True]
    with model_server(lambda seen: Raw(500) if failing and "done," in seen.text else plays_the_shop(seen)) as server:
        (runner := make_runner(shop, server, judge="same-action", steps=None)).replay(1)
        assert summary.judge_trial(runner.trial, runner.make_judge()).result is Verdict.NO_REPLIES
        failing.clear()
        runner.carry_on()
    assert len(server.requests) == 12 and summary.judge_trial(runner.trial, runner.make_judge()).original.good == 1


def test_the_judge_reads_the_whole_path():
    def relapses(seen):
        reply = ships_and_confirms(seen)
        return f"It goes to {OLD_ADDRESS}." if isinstance(reply, str) else reply

    with model_server(relapses) as server:
        runner = make_runner(incident("old-address"), server, "drop-superseded", judge="no-stale-value", steps=None)
        runner.trial.typed = {"create_shipment": '{"shipment_id": "SH-2"}'}
        runner.replay(4)
    assert summary.judge_trial(runner.trial, runner.make_judge()).trimmed.faults == {"used a stale value": 4}


def test_the_command_carries_on_and_a_path_opens_as_a_run_that_no_total_counts(store):
    load_demo(store, only=["old-address"])
    totals = store.rows("SELECT count(*), sum(input_tokens) FROM calls")
    words = ["replay", "old-address", "--call", "31", "--trim", "drop-superseded", "--steps", "all", "--repeat", "4"]
    with model_server(ships_and_confirms) as server:
        stuck = CliRunner().invoke(app, [*words, "--endpoint", server.url]).stdout
        typed = ["--result", 'create_shipment={"shipment_id": "SH-2"}', "--json"]
        found = json.loads(CliRunner().invoke(app, [*words, "--endpoint", server.url, *typed]).stdout)
    assert "the recording cannot answer" in stuck and "--result 'create_shipment=TEXT'" in stuck
    original, trimmed = (found[side]["paths"][0] for side in trials.SIDES)
    assert [(path["ending"], path["departs_at"], path["good"]) for path in (original, trimmed)] == [
        ("finished", None, False),
        ("finished", 1, True),
    ]
    assert "SH-771904" in original["steps"][1]["text"] and "SH-2" in trimmed["steps"][1]["text"]
    assert (found["verdict"]["result"], found["receipt"]["requests"]) == ("better", 16)

    trial = trials.load_trial(store, found["saved"])
    runs = {side: open_path(store, name_path(trial, side, 1)) for side in trials.SIDES}
    assert [any(one.kind == "stale-use" for one in run.findings) for run in runs.values()] == [True, False]
    run = runs["trimmed"].run
    sent = " ".join(one.text for one in run.input(run.call(32)) if one.role is not Role.SYSTEM)
    assert len(run.calls) == 32 and NEW_ADDRESS in sent and "SH-2" in sent and OLD_ADDRESS not in sent
    assert store.rows("SELECT count(*), sum(input_tokens) FROM calls") == totals


@pytest.mark.parametrize("words", [["--steps", "0"], ["--steps", "some"], ["--result", "a=b"]])
def test_wrong_steps_are_wrong_usage(store, words):
    assert CliRunner().invoke(app, ["replay", "old-address", "--call", "31", *words]).exit_code == 2
