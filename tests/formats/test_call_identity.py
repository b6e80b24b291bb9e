import pytest

from ingest.dialects import loose
from ingest.dialects.base import describe_unknown
from ingest.model import Kind, Role
from ingest.reading import list_files_under, read_runs
from tests.support.otlp import span, traces
from tests.support.runs import FIXTURES, assistant, read, run_of, user


def recorded(model, asked="Where is order 7?", said="It has shipped."):
    texts = {"input": ("user", asked), "output": ("assistant", said)}
    attributes = {"openinference.span.kind": "LLM", "llm.model_name": model}
    for side, (role, text) in texts.items():
        attributes |= {f"llm.{side}_messages.0.message.role": role, f"llm.{side}_messages.0.message.content": text}
    return attributes


def calls_in(framework, client):
    chain = {"openinference.span.kind": "CHAIN"}
    outer = [span(1, chain, at=0, seconds=9), span(2, chain, parent=1, at=0, seconds=9)]
    outer.append(span(3, framework, parent=2, at=1, seconds=2))
    inner = span(4, client, parent=1, at=1.8, seconds=0.6)
    return run_of(traces(*outer, scope="langchain"), traces(inner, scope="openai")).calls


def test_two_instrumentations_without_usage_record_one_call():
    assert len(calls_in(recorded("gpt-4o"), recorded("gpt-4o-2024-08-06"))) == 1


@pytest.mark.parametrize("difference", [{"asked": "Where is order 8?"}, {"said": "It is lost."}])
def test_calls_at_one_time_that_differ_stay_apart(difference):
    assert len(calls_in(recorded("gpt-4o"), recorded("gpt-4o", **difference))) == 2


def test_the_providers_id_is_preferred_to_langchains():
    reply = {"content": "Hi", "id": "run-1", "response_metadata": {"id": "chatcmpl-9"}}
    message = {"lc": 1, "id": ["langchain", "AIMessage"], "kwargs": reply}
    assert loose.read_output({"generations": [[{"message": message}]]}).id == "chatcmpl-9"


@pytest.mark.parametrize("folder", ["bedrock", "claude-code", "litellm"])
def test_readers_keep_the_response_id(folder):
    runs = [run for file, named in list_files_under([FIXTURES / folder]) for run in read_runs(file, named=named)]
    assert any(call.response_id for run in runs for call in run.calls)


def test_an_unknown_role_is_named():
    runs, problems = read([{"messages": [user("Hi"), {"role": "asistant", "content": "Hello"}]}])
    assert not runs
    assert '"asistant" is unknown' in problems[0].cause


def test_case_and_stray_spaces_are_read():
    messages = [
        {"role": " USER", "content": [{"type": "Text ", "text": "Hi"}]},
        {"role": "Assistant ", "content": "Ho"},
    ]
    blocks = run_of({"messages": messages}).blocks
    assert [(b.role, b.kind, b.text) for b in blocks] == [
        (Role.USER, Kind.TEXT, "Hi"),
        (Role.ASSISTANT, Kind.TEXT, "Ho"),
    ]


def test_another_librarys_tool_parts_are_read():
    call = {"type": "tool-call", "toolCallId": "c1", "toolName": "find", "input": {}}
    result = {"type": "tool-result", "toolCallId": "c1", "output": "Found."}
    messages = [user("Hi"), {"role": "assistant", "content": [call]}, {"role": "tool", "content": [result]}]
    blocks = run_of({"messages": [*messages, assistant("Done.")]}).blocks
    assert [(b.kind, b.call_id) for b in blocks[1:3]] == [(Kind.TOOL_CALL, "c1"), (Kind.TOOL_RESULT, "c1")]


def test_what_no_reader_knows_is_kept_and_named():
    messages = [{"role": "critic", "content": "Weak."}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    messages[1]["content"].append({"type": "hologram", "frames": 3})
    blocks = loose.read_messages(messages)
    assert [block.kind for block in blocks] == [Kind.OTHER, Kind.TEXT, Kind.OTHER]
    assert describe_unknown(blocks).endswith("unknown part type hologram, unknown role critic")
    assert describe_unknown(blocks[1:2]) is None


def test_a_span_keeps_its_response_id():
    run = run_of(traces(span(1, recorded("gpt-4o") | {"gen_ai.response.id": "chatcmpl-9"})))
    assert run.call(1).response_id == "chatcmpl-9"


def test_the_load_names_a_role_that_a_span_made_up():
    made_up = recorded("gpt-4o") | {"llm.input_messages.0.message.role": "critic"}
    (run,), (problem,) = read([traces(span(1, made_up))])
    assert (len(run.calls), problem.refused) == (1, False)
    assert "unknown role critic" in problem.cause
