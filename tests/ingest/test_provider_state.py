import json

import pytest

from ingest.dialects.assemble import rebuild
from ingest.dialects.tools import find_called_tools, is_deferred
from ingest.exchanges import Exchange
from ingest.model import Fidelity
from ingest.provider_state import ProviderState
from tests.support.otlp import chat, session, span, traces
from tests.support.runs import assistant, run_of, system, tool_turn, user

LOOKUP = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "lookup", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "c1", "output": "shipped"}


def responded(number, items, output=(), tokens=50, **settings):
    response = {"id": f"resp_{number}", "output": list(output), "usage": {"input_tokens": tokens}}
    return {"run_id": "r", "request": {"model": "gpt-5", "input": items, **settings}, "response": response}


def texts(run, number):
    return [block.text for block in run.input(run.call(number))]


@pytest.mark.parametrize(
    ("opening", "items", "pointer"),
    [
        ({}, [RESULT], {"previous_response_id": "resp_1"}),
        ({"conversation": "conv_1"}, [RESULT], {"conversation": {"id": "conv_1"}}),
        ({}, [user("Find it."), {"type": "item_reference", "id": "fc_1"}, RESULT], {}),
    ],
)
def test_what_openai_kept_is_put_back(opening, items, pointer):
    run = run_of(responded(1, [user("Find it.")], [LOOKUP], **opening), responded(2, items, **pointer))
    assert rebuild(run, run.call(2)) == {"model": "gpt-5", "input": [user("Find it."), LOOKUP, RESULT]}
    assert run.call(2).fidelity is Fidelity.REBUILT
    assert run.call(2).complete


@pytest.mark.parametrize(
    "record",
    [
        responded(2, [RESULT], previous_response_id="resp_1"),
        responded(2, [RESULT], conversation="conv_1"),
        responded(2, [user("And now?")], tokens=9000, conversation="conv_1"),
        responded(2, [user("Find it."), {"type": "item_reference", "id": "fc_1"}, RESULT]),
    ],
)
def test_a_call_whose_history_is_not_in_the_log_is_partial(record):
    assert run_of(record).call(1).fidelity is Fidelity.PARTIAL


def test_a_chain_that_began_before_the_log_is_completed_once_its_start_is_known():
    chain = [responded(n, [user(f"Q{n}")], [assistant(f"A{n}")], previous_response_id=f"resp_{n - 1}") for n in (2, 3)]
    start, rest = run_of(responded(1, [user("Q1")], [assistant("A1")])), run_of(*chain)
    assert (texts(rest, 2), rest.call(2).fidelity) == (["Q2", "A2", "Q3"], Fidelity.PARTIAL)
    provider = ProviderState()
    stored = [Exchange(c, tuple(run.input(c)), tuple(run.output(c))) for run in (start, rest) for c in run.calls]
    call, blocks = [provider.rebuild(exchange) for exchange in stored][-1]
    assert ([block.text for block in blocks], call.fidelity) == (["Q1", "A1", "Q2", "A2", "Q3"], Fidelity.REBUILT)
    assert provider.rebuild(Exchange(call, blocks, ())) == (call, blocks)


def test_a_thread_keeps_its_system_prompt_and_tools():
    def record(number, **request):
        response = {"id": f"msg_{number}", "content": [{"type": "text", "text": f"A{number}"}]}
        return {"run_id": "r", "request": {"messages": [user(f"Q{number}")], **request}, "response": response}

    preamble = {"system": "Be brief.", "tools": [{"name": "find", "input_schema": {}}]}
    following = {"type": "continue", "previous_message_id": "msg_1"}
    run = run_of(record(1, thread={"type": "create"}, **preamble), record(2, thread=following))
    reply = {"role": "assistant", "content": [{"type": "text", "text": "A1"}]}
    assert rebuild(run, run.call(2)) == preamble | {"messages": [user("Q1"), reply, user("Q2")]}


@pytest.mark.parametrize(
    ("second", "instructions", "sent"),
    [
        ([user("Q2")], {}, ["Be brief.", "Q1", "A1", "Q2"]),
        ([user("Q2")], {"instructions": "Be brief."}, ["Q1", "A1", "Q2"]),
        ([system("Be brief."), user("Q1"), assistant("A1"), user("Q2")], {}, ["Be brief.", "Q1", "A1", "Q2"]),
    ],
)
def test_chained_spans_inherit_messages_but_not_instructions(second, instructions, sent):
    def recorded(number, messages, settings):
        extra = {"gen_ai.response.id": f"resp_{number}", "llm.invocation_parameters": json.dumps(settings)}
        return span(number, chat(*messages, assistant(f"A{number}")) | session("s") | extra, trace=number)

    first = recorded(1, [system("Be brief."), user("Q1")], instructions)
    run = run_of(traces(first, recorded(2, second, {"previous_response_id": "resp_1"})))
    assert (texts(run, 2), run.call(2).fidelity) == (sent, Fidelity.REBUILT)


def test_each_member_of_a_namespace_is_a_schema_and_the_request_is_rebuilt():
    members = [{"type": "function", "name": "lookup"}, {"type": "function", "name": "erase", "defer_loading": True}]
    tools = [{"type": "namespace", "name": "crm", "tools": members}, {"type": "web_search_preview"}]
    record = responded(1, [user("Find it.")], [{"type": "web_search_call", "id": "ws_1"}, LOOKUP], tools=tools)
    run = run_of(record)
    assert [(block.name, is_deferred(block)) for block in run.blocks[:2]] == [("lookup", False), ("erase", True)]
    assert rebuild(run, run.call(1)) == record["request"]
    assert {block.name for block in run.blocks[:3]} - find_called_tools(run.blocks) == {"erase"}


def test_a_span_keeps_a_tool_deferred():
    tools = [{"name": "erase", "description": "Erases.", "input_schema": {}, "defer_loading": True}]
    attributes = chat(user("Hi"), assistant("Ho")) | {"gen_ai.tool.definitions": json.dumps(tools)}
    assert is_deferred(run_of(traces(span(1, attributes))).blocks[0])


def test_a_transcript_is_partial_from_its_first_reference():
    messages = [user("Q1"), assistant("A1"), {"type": "item_reference", "id": "fc_1"}, RESULT, assistant("A2")]
    assert [call.fidelity for call in run_of({"messages": messages}).calls] == [Fidelity.REBUILT, Fidelity.PARTIAL]


@pytest.mark.parametrize(("has_ids", "fidelity"), [(True, Fidelity.REBUILT), (False, Fidelity.PARTIAL)])
def test_a_chain_is_inferred_from_results_that_were_sent_without_their_calls(has_ids, fidelity):
    asked, answered = tool_turn("find", {}, "Found.")
    steps = [(user("Q1"), asked), (answered, assistant("A1")), (user("Q2"), assistant("A2"))]
    ids = [{"gen_ai.response.id": f"resp_{n}"} if has_ids else {} for n in range(3)]
    run = run_of(traces(*(span(n + 1, chat(*step, tokens=100 + 20 * n) | ids[n]) for n, step in enumerate(steps))))
    assert [call.fidelity for call in run.calls] == [Fidelity.REBUILT, fidelity, fidelity]
    assert texts(run, 3) == (["Q1", "{}", "Found.", "A1", "Q2"] if has_ids else ["Q2"])


def test_calls_that_each_send_one_question_are_no_chain():
    asked = (chat(user(f"Q{n}"), assistant("A"), tokens=100 * n) | {"gen_ai.response.id": f"r{n}"} for n in (1, 2))
    assert texts(run_of(traces(*(span(n, fields) for n, fields in enumerate(asked, 1)))), 2) == ["Q2"]
