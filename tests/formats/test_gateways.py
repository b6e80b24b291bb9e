import gzip
import json

import pytest

from ingest.dialects.assemble import rebuild
from ingest.model import Fidelity, Kind, Usage
from tests.support.agent_logs import only_run, sent, write
from tests.support.runs import FIXTURES, read, user


def lines(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text().splitlines()]


@pytest.fixture
def payloads():
    return lines("litellm/payloads.jsonl")


def test_requests_with_random_trace_ids_are_one_run_that_replaces_its_parts(payloads):
    run = only_run(payloads)
    assert [call.usage for call in run.calls] == [Usage(60, 30, None, 12), Usage(96, 48, None, 12)]
    assert {run.id, *run.absorbs} == {only_run([payload]).id for payload in payloads}
    assert run.tags == {"model_group": "support", "team": "care", "env": "prod"}


@pytest.mark.parametrize("session", ["chat-1", "aaaaaaaa-0000-4000-8000-000000000000"])
def test_a_shared_trace_id_joins_requests_that_have_nothing_else_in_common(payloads, session):
    run = only_run([payload | {"trace_id": session, "messages": [user(payload["id"])]} for payload in payloads])
    assert (run.name, len(run.calls)) == (session, 2)


def test_redacted_messages_are_missing_content_and_join_nothing(payloads):
    runs, _ = read([payload | {"messages": [user("redacted-by-litellm")]} for payload in payloads])
    assert len(runs) == 2
    assert [block.kind for block in runs[0].input(runs[0].call(1))] == [Kind.TOOL_SCHEMA]
    assert "turn_off_message_logging" in runs[0].call(1).gap


def test_embeddings_and_cache_hits_are_skipped_with_a_notice(payloads):
    others = [payloads[0] | {"call_type": "aembedding"}, payloads[0] | {"cache_hit": True}]
    (run,), problems = read(payloads + others)
    assert len(run.calls) == 2
    assert [problem.refused for problem in problems] == [False, False]


def test_a_failed_request_has_its_error_and_no_usage(payloads):
    failure = {"status": "failure", "error_str": "Too long", "response": {}, "prompt_tokens": 0}
    call = only_run([payloads[0] | failure]).call(1)
    assert (call.error, call.usage.input) == ("Too long", None)


def test_other_apis_keep_their_own_shape(payloads):
    tools = {"tools": [{"name": "get_order", "input_schema": {}}]}
    run = only_run([payloads[0] | {"call_type": "anthropic_messages", "model_parameters": tools}])
    assert rebuild(run, run.call(1))["system"] == "You help with orders."
    run = only_run([payloads[0] | {"call_type": "aresponses", "messages": "Hi", "model_parameters": {}}])
    assert rebuild(run, run.call(1))["input"] == [user("Hi")]


def test_a_spend_log_row_gives_its_request_without_what_the_proxy_added(payloads):
    body = {"model": "support", "messages": [user("Hi... (litellm_truncated 900 chars)")]}
    row = {key: payloads[0][key] for key in ("call_type", "startTime", "model", "prompt_tokens")}
    row |= {
        "messages": "{}",
        "cache_hit": "False",
        "request_tags": "[]",
        "response": json.dumps(payloads[0]["response"]),
    }
    run = only_run([{"data": [row | {"proxy_server_request": json.dumps(body | {"metadata": {"headers": "secret"}})}]}])
    assert rebuild(run, run.call(1)) == body
    assert run.call(1).fidelity is Fidelity.PARTIAL
    assert only_run([row]).call(1).fidelity is Fidelity.USAGE_ONLY


@pytest.fixture
def invocations():
    return lines("bedrock/invocations.jsonl")


def test_bedrock_adds_the_cache_chains_calls_and_drops_the_account(invocations):
    run = only_run(invocations)
    assert [call.usage.input for call in run.calls] == [400, 450]
    assert (run.call(1).model, run.tags) == ("eu.amazon.nova-pro-v1:0", {"team": "care"})
    assert "arn:" not in repr(run)


def test_cloudwatch_events_hold_the_same_records(invocations):
    events = [{"timestamp": 1, "message": json.dumps(record)} for record in invocations]
    assert only_run([{"events": events}]).calls == only_run(events).calls == only_run(invocations).calls


def test_a_session_in_the_request_metadata_joins_files(invocations):
    first, second = (only_run([record | {"requestMetadata": {"Session-Id": "s1"}}]) for record in invocations)
    assert first.grows and first.id == second.id


def test_a_body_stored_apart_is_read_from_the_data_folder_or_said_to_be_missing(invocations, tmp_path):
    expected, body = sent(only_run(invocations), 2), invocations[1]["input"].pop("inputBodyJson")
    invocations[1]["input"]["inputBodyS3Path"] = "s3://logs/2026/03/02/09/data/r_input.json.gz"
    path = write(tmp_path / "log.json", invocations)
    call = read(path)[0][1].call(1)
    assert (call.fidelity, call.usage.input) == (Fidelity.USAGE_ONLY, 450) and "`data` folder" in call.gap
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "r_input.json.gz").write_bytes(gzip.compress(json.dumps(body).encode()))
    assert sent(only_run(path), 2) == expected


def invoked(record, request, response):
    sides = {"input": {"inputBodyJson": request, "inputTokenCount": 5}, "output": {"outputBodyJson": response}}
    return record | {"operation": "InvokeModelWithResponseStream", **sides}


def test_an_older_streamed_record_has_its_cache_figures_in_the_stream(invocations):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 95}}}
    stream = [start, {"type": "content_block_delta", "index": 0, "delta": {"text": "Hello"}}]
    run = only_run([invoked(invocations[0], {"anthropic_version": "x", "messages": [user("Hi")]}, stream)])
    assert (run.call(1).usage.input, run.blocks[-1].text) == (100, "Hello")


def test_a_model_that_takes_one_prompt_is_a_call_and_an_embedding_is_not(invocations):
    prompted = invoked(invocations[0], {"prompt": "Hi"}, [{"generation": "Hel"}, {"generation": "lo"}])
    (run,), (problem,) = read([prompted, invocations[1] | {"modelId": "amazon.titan-embed-text-v2:0"}])
    assert [block.text for block in run.blocks] == ["Hi", "Hello"]
    assert not problem.refused
