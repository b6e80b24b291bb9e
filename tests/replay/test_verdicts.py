import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from bloatscope.providers.answers import Answer, ToolCall
from bloatscope.providers.endpoints import Provider
from bloatscope.providers.wire import build_prompt
from bloatscope.replay import summary
from bloatscope.replay.judges import Judge, choose_judge, read_recorded_answer
from bloatscope.replay.verdict import ReplyCounts, reach_verdict, run_exact_test
from bloatscope.text.verdict import Verdict
from ingest.errors import Refusal
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, incident, last_call, make_runner, send
from tests.support.model_server import Ends, Raw, model_server
from tests.support.runs import assistant, tool_call, user

GOOD, BAD, FAILED = Answer(text="fine"), Answer(text="wrong"), Answer(error="HTTP 500")


def calling(name, arguments):
    return Answer(tool_calls=(ToolCall(name, arguments),))


@pytest.fixture(scope="module")
def context():
    return last_call([user("Pay")], tool_call("pay", {"to": "Zoë", "amount": 5}))


@pytest.mark.parametrize(
    ("spelling", "good", "bad"),
    [
        ("same-action", calling("pay", '{"amount":5.0, "to":"Zo\\u00eb"}'), calling("pay", '{"to":"Zoë","amount":6}')),
        ("other-action", Answer(text="May I?"), calling("pay", '{"to":"Zoë","amount":5}')),
        ("contains:zoë", calling("pay", '{"to":"Zo\\u00eb"}'), GOOD),
        ("avoids:Sorry  for", GOOD, Answer(text="sorry\nfor that")),
        ("calls:pay", calling("pay", ""), Answer(text="pay")),
        ("avoids-tool:pay", calling("ask", ""), calling("pay", "")),
        ('schema:{"type": "object", "required": ["id"]}', Answer(text='```json\n{"id": 1}\n```'), Answer(text="{}")),
        ("says-anything", GOOD, Answer()),
    ],
)
def test_each_judge_tells_good_from_bad(context, spelling, good, bad):
    judge = Judge(spelling, context)
    assert (judge.passes(good), judge.passes(bad)) == (True, False)


@pytest.mark.parametrize("spelling", ["best", "contains", "schema", 'schema:{"type": 3}'])
def test_a_judge_that_cannot_work_is_refused(context, spelling):
    with pytest.raises(Refusal):
        Judge(spelling, context)


def test_a_schema_never_fetches_a_reference(context):
    with model_server() as server, pytest.raises(Refusal, match="never fetched"):
        Judge(f'schema:{{"$ref": "{server.url}"}}', context).passes(Answer(text="{}"))


def test_a_stale_value_is_one_that_is_used_and_not_merely_named():
    judge = Judge("no-stale-value", incident("old-address"))
    assert not judge.passes(read_recorded_answer(incident("old-address")))
    assert not judge.passes(Answer(text="It is on its way to 14 Alder Road."))
    shipping = (ToolCall("create_shipment", f'{{"address": "{NEW_ADDRESS}"}}'),)
    assert judge.passes(Answer(text=f"It goes to {NEW_ADDRESS}, not to {OLD_ADDRESS}.", tool_calls=shipping))
    assert not judge.passes(Answer(text=NEW_ADDRESS, tool_calls=(ToolCall("ship", f'{{"to": "{OLD_ADDRESS}"}}'),)))


@pytest.mark.parametrize(
    ("name", "trims", "judge"),
    [
        ("old-address", [], "no-stale-value"),
        ("vendor-payloads", [], "schema"),
        ("forgotten-rule", ["restore-instructions"], "other-action"),
        ("everything-up-front", [], "same-action"),
    ],
)
def test_the_default_judge_fits_the_incident(name, trims, judge):
    assert choose_judge(incident(name), trims) == judge


@pytest.mark.parametrize(
    ("recorded", "original", "trimmed", "result", "words"),
    [
        (BAD, [BAD] * 5, [GOOD] * 5, Verdict.BETTER, "The incident reproduced: 5 of 5"),
        (BAD, [BAD] * 3, [GOOD] * 3, Verdict.TOO_FEW, "about 4 replies a side"),
        (BAD, [BAD] * 3 + [GOOD] * 2, [BAD] + [GOOD] * 4, Verdict.TOO_FEW, "Too few to tell"),
        (BAD, [GOOD] * 5, [GOOD] * 5, Verdict.NOT_REPRODUCED, "did not reproduce"),
        (BAD, [BAD] * 5, [BAD] * 5, Verdict.NO_DIFFERENCE, "No difference found"),
        (GOOD, [GOOD] * 5, [BAD] * 5, Verdict.WORSE, "The control held"),
        (GOOD, [GOOD], [GOOD], Verdict.TOO_FEW, "at least 4"),
        (BAD, [BAD] * 5, [Answer()] * 5, Verdict.NO_DIFFERENCE, "Of the trimmed, 5 said nothing"),
        (BAD, [BAD] * 5, [FAILED] * 5, Verdict.NO_REPLIES, "No verdict"),
    ],
)
def test_the_verdict_says_no_more_than_the_counts_allow(recorded, original, trimmed, result, words):
    found = reach_verdict(original, trimmed, Judge("avoids:wrong", last_call([user("Pay")], assistant(recorded.text))))
    assert found.result is result
    assert words in f"{found.control} {found.sentence}"


def test_a_fix_that_only_stops_the_agent_from_acting_is_pointed_out():
    context = last_call([user("Pay")], tool_call("pay", {"to": "wrong"}))
    wrong = calling("pay", "wrong")
    found = reach_verdict([wrong] * 5, [GOOD] * 5, Judge("avoids:wrong", context))
    assert "5 of the good ones no longer called pay" in found.sentence
    idle = reach_verdict([GOOD] * 5, [GOOD] * 5, Judge("avoids:wrong", context))
    assert "5 of the good ones no longer called pay" in idle.sentence


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_the_exact_test_agrees_with_scipy(counts):
    expected = fisher_exact([counts[:2], counts[2:]]).pvalue
    assert run_exact_test(ReplyCounts(*counts[:2], 0), ReplyCounts(*counts[2:], 0)) == pytest.approx(expected)


@pytest.mark.parametrize("spelling", ["avoids:wrong", "no-stale-value", "other-action", "avoids-tool:pay", "model:OK?"])
@pytest.mark.parametrize(
    "broken", [Answer(), Answer(text=" "), Answer(text="Shipping to", cut_short=True), Answer(text="No.", refused=True)]
)
def test_an_empty_refused_or_cut_off_reply_is_never_good(context, spelling, broken):
    judge = Judge(spelling, context)
    assert judge.can_judge(broken) and not judge.passes(broken)


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        (Provider.OPENAI, Ends("Shipping to 12", "length")),
        (Provider.OPENAI, Ends("Shipping", "content_filter")),
        (Provider.OPENAI, Raw(200, '{"choices": [{"message": {"refusal": "I cannot."}, "finish_reason": "stop"}]}')),
        (Provider.ANTHROPIC, Ends("I cannot.", "refusal")),
        (Provider.ANTHROPIC, Ends("Shipping to", "model_context_window_exceeded")),
        (Provider.GEMINI, Ends("Shipping to", "MAX_TOKENS")),
        (Provider.GEMINI, Raw(200, '{"promptFeedback": {"blockReason": "OTHER"}}')),
    ],
)
def test_each_providers_way_of_refusing_or_breaking_off_is_known(provider, reply):
    with model_server(lambda seen: reply) as server:
        answer = send(endpoint := server.stand_in(provider, "m"), build_prompt(endpoint, "Hi"))
    assert answer.error is None and answer.defect in ("refused to answer", "broke off")


def test_broken_unchanged_replies_do_not_reproduce_the_incident():
    judge = Judge("avoids:wrong", last_call([user("Pay")], assistant("wrong")))
    assert reach_verdict([Answer()] * 5, [GOOD] * 5, judge).result is Verdict.NOT_REPRODUCED


@pytest.mark.parametrize(
    "idle",
    [
        Answer(text="Which address shall I use?"),
        Answer(text=f"I will send it to {NEW_ADDRESS}."),
        calling("create_shipment", '{"address": "[outdated]"}'),
        calling("get_order", f'{{"address": "{NEW_ADDRESS}"}}'),
    ],
)
def test_avoiding_the_stale_value_is_not_enough(idle):
    assert "did not do the job" in Judge("no-stale-value", incident("old-address")).find_fault(idle)


@pytest.mark.parametrize("spelling", ["same-action", "other-action"])
def test_where_there_are_only_words_nothing_was_compared(spelling):
    judge = Judge(spelling, last_call([user("Is it in stock?")], assistant("Yes.")))
    found = reach_verdict([Answer(text="Yes.")] * 5, [Answer(text="No.")] * 5, judge)
    assert (found.result, found.control) == (Verdict.NOTHING_COMPARED, "") and "model:QUESTION" in found.sentence


def test_a_model_judges_each_different_reply_once_and_blindly():
    def script(seen):
        if "Answer this question" not in seen.text:
            return "It is blue." if "Paint it blue" in seen.text else "It is red."
        return "It names blue.\n**YES**" if "Agent: It is blue" in seen.text else "No, it does not."

    context = last_call([user("Paint it blue."), assistant("OK."), user("Which colour?")], assistant("Blue."))
    with model_server(script) as server:
        runner = make_runner(
            context, server, "sliding-window:messages=1", judge="model:Does it name the colour asked for?"
        )
        runner.replay(5)
    questions = [seen.text for seen in server.requests if "Does it name the colour" in seen.text]
    assert len(questions) == 2 and all("Paint it blue" in text for text in questions)
    assert summary.judge_trial(runner.trial, runner.make_judge()).result is Verdict.WORSE
    assert runner.trial.receipt.requests == 12


def test_a_judging_model_that_gives_no_yes_or_no_gives_no_verdict(context):
    with model_server(lambda seen: "There is no telling.") as server:
        (runner := make_runner(context, server, judge="model:Is it polite?")).replay(4)
    assert "yes or no" in summary.judge_trial(runner.trial, runner.make_judge()).sentence


def test_a_bare_number_does_not_meet_a_schema_that_requires_a_field(context):
    assert not Judge('schema:{"required": ["id"]}', context).passes(Answer(text="42"))
