"""How spans become calls, threads and runs, and what is said of those that leave content out."""

import json

import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.tokens.sources import Source
from ingest.model import Fidelity, Kind, Outcome, Usage
from tests.support.otlp import agent, chat, log, logs, session, span, tool_run, traces, usage
from tests.support.runs import assistant, read, run_of, system, tool, tool_turn, user

QUESTION, ANSWER = user("Is the atlas in?"), assistant("It is on loan.")
HELLO = chat(QUESTION, ANSWER)
POLICY = "Reference books stay in the reading room, and atlases may be borrowed for two weeks at a time."


def run_with(*spans):
    return run_of(traces(*spans))


def texts(run, number=1):
    return [block.text for block in run.input(run.call(number))]


def indexed(prefix, messages, start=0):
    return {f"{prefix.format(at)}.{key}": value for at, m in enumerate(messages, start) for key, value in m.items()}


def retriever(*documents):
    found = {f"retrieval.documents.{at}.document.content": text for at, text in enumerate(documents)}
    return {"openinference.span.kind": "RETRIEVER", **found}


def test_nested_spans_are_one_call_with_the_best_of_each():
    run = run_with(
        span(1, chat(QUESTION, ANSWER, tools=[tool("find_book")]), seconds=5),
        span(2, usage() | {"gen_ai.usage.cache_read.input_tokens": 64}, parent=1),
    )
    (call,) = run.calls
    assert (call.usage.input, call.usage.cached) == (100, 64)
    assert [block.kind for block in run.input(call)] == [Kind.TOOL_SCHEMA, Kind.TEXT]


@pytest.mark.parametrize("outer", [usage(200), agent("desk") | {"gen_ai.usage.input_tokens": 200}])
def test_a_span_that_sums_several_calls_is_none_itself(outer):
    run = run_with(span(1, outer, seconds=5), span(2, HELLO, parent=1), span(3, HELLO, parent=1))
    assert [call.usage.input for call in run.calls] == [100, 100]


@pytest.mark.parametrize(("other_scope", "calls"), [("client", 1), ("framework", 2)])
def test_spans_side_by_side_are_one_call_only_from_two_instrumentations(other_scope, calls):
    run = run_of(traces(span(1, HELLO, at=1), scope="framework"), traces(span(2, HELLO, at=1.01), scope=other_scope))
    assert len(run.calls) == calls


@pytest.mark.parametrize(("trace", "tokens", "calls"), [(1, 100, 1), (2, 100, 1), (1, 101, 2)])
def test_a_clients_own_bare_span_is_the_call_that_its_framework_recorded(trace, tokens, calls):
    framework = traces(span(1, seconds=9), span(2, HELLO, parent=1, seconds=4), scope="framework")
    assert len(run_of(framework, traces(span(3, usage(tokens), trace=trace), scope="client")).calls) == calls


def test_a_session_on_the_root_joins_traces_in_time_order():
    later = chat(QUESTION, ANSWER, user("Until when?"), assistant("March."))
    run = run_with(
        *(span(12, later, parent=11, trace=2), span(11, session("desk-7"), trace=2, seconds=5)),
        *(span(2, HELLO, parent=1), span(1, session("desk-7"), seconds=5)),
    )
    assert (run.name, run.tags["service"]) == ("desk-7", "library-desk")
    assert [len(run.input(call)) for call in run.calls] == [1, 3]


def test_an_agent_inside_a_tool_has_a_thread_of_its_own():
    run = run_with(
        *(span(1, agent("desk"), seconds=9), span(2, HELLO, parent=1), span(3, tool_run("ask"), parent=1)),
        *(span(4, agent("scout"), parent=3), span(5, HELLO, parent=4), span(6, HELLO, parent=1)),
    )
    assert [call.thread for call in run.calls] == ["main", "scout #000003", "main"]


@pytest.mark.parametrize(("sent", "whole"), [(1200, 1200), (12, 1036)])
def test_cached_tokens_are_in_the_input_once(sent, whole):
    run = run_with(span(1, usage(sent) | {"gen_ai.usage.cache_read_input_tokens": 1024}))
    assert run.call(1).usage == Usage(whole, 1024)


def test_a_call_without_content_is_all_unrecorded_and_names_the_setting():
    run = run_with(span(1, usage(900)))
    assert (run.call(1).fidelity, run.call(1).usage.cached) == (Fidelity.USAGE_ONLY, None)
    assert "CAPTURE_MESSAGE_CONTENT" in run.call(1).gap
    assert analyse(run).ledger.counts[0].by_source[Source.UNRECORDED] == 900


def test_indexes_sort_as_numbers():
    said = [user(f"Volume {number}?") for number in range(12)]
    attributes = dict(sorted(indexed("gen_ai.prompt.{}", said).items()))
    assert texts(run_with(span(1, usage() | attributes))) == [message["content"] for message in said]


@pytest.mark.parametrize(("start", "dropped"), [(30, 0), (0, 7)])
def test_messages_lost_to_the_attribute_limit_are_a_gap(start, dropped):
    attributes = usage() | indexed("gen_ai.prompt.{}", [QUESTION], start)
    call = run_with(span(1, attributes, droppedAttributesCount=dropped)).call(1)
    assert (call.fidelity, "ATTRIBUTE_COUNT_LIMIT" in call.gap) == (Fidelity.PARTIAL, True)


def test_a_raw_request_makes_up_for_lost_attributes():
    request = {"model": "gpt-4.1", "messages": [system("Be brief."), QUESTION]}
    attributes = {"openinference.span.kind": "LLM", "input.value": json.dumps(request)}
    attributes |= indexed("llm.input_messages.{}.message", request["messages"][:1])
    run = run_with(span(1, attributes, droppedAttributesCount=9))
    assert (run.call(1).fidelity, texts(run)) == (Fidelity.EXACT, ["Be brief.", "Is the atlas in?"])


def test_messages_before_a_length_limit_are_kept():
    attributes = chat(system("Be brief."), QUESTION, ANSWER)
    run = run_with(span(1, attributes | {"gen_ai.input.messages": attributes["gen_ai.input.messages"][:-12]}))
    assert (texts(run), "LENGTH_LIMIT" in run.call(1).gap) == (["Be brief."], True)


def test_hidden_input_is_no_message():
    hidden = indexed("llm.input_messages.{}.message", [user("__REDACTED__")])
    run = run_with(span(1, {"openinference.span.kind": "LLM", "llm.token_count.prompt": 50} | hidden))
    assert (texts(run), "OPENINFERENCE_HIDE_INPUTS" in run.call(1).gap) == ([], True)


def test_a_retrieved_document_is_found_inside_a_prompt():
    run = run_with(span(1, retriever(POLICY)), span(2, chat(user(f"Use this: {POLICY} How long?"), ANSWER)))
    assert [block.text.strip() for block in run.blocks if block.kind is Kind.DOCUMENT] == [POLICY]
    assert "".join(texts(run)) == f"Use this: {POLICY} How long?"


def test_a_tool_that_returns_retrieved_documents_is_retrieval():
    asked = chat(QUESTION, *tool_turn("ask", {}, {"hits": [POLICY]}), ANSWER)
    count = analyse(run_with(span(1, retriever(POLICY)), span(2, asked))).ledger.counts[0]
    assert count.by_source[Source.RETRIEVAL] > count.by_source[Source.TOOL_RESULT] == 0


def test_a_failed_call_keeps_its_input_and_its_cause():
    run = run_with(span(1, HELLO, status={"code": "STATUS_CODE_ERROR", "message": "Too long"}))
    assert (run.call(1).error, run.outcome, texts(run)) == ("Too long", None, ["Is the atlas in?"])


def test_an_evaluation_event_grades_the_run():
    verdict = {"gen_ai.evaluation.name": "correctness", "gen_ai.evaluation.score.label": "pass"}
    run = run_of(traces(span(1, HELLO)), logs(log(1, "gen_ai.evaluation.result", attributes=verdict)))
    assert (run.outcome, len(run.calls)) == (Outcome.SUCCESS, 1)


def test_embeddings_and_ordinary_spans_are_no_calls():
    runs, (notice,) = read([traces(span(1, usage() | {"gen_ai.operation.name": "embeddings"}), span(2))])
    assert (runs, notice.refused) == ([], False)


def test_a_bad_span_is_named_and_the_others_load():
    (run,), (problem,) = read([traces(span(1, HELLO)), traces(span(2, HELLO, spanId=""), span(3, HELLO))])
    assert (len(run.calls), problem.line, "no span id" in str(problem)) == (2, 2, True)
