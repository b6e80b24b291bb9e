import json

import pytest

from ingest.dialects.usage import merge_usage, read_any_usage
from ingest.model import EditKind, Inference, ProviderEdit, Usage
from tests.support.otlp import chat, span, traces
from tests.support.runs import assistant, run_of, user

TOOL_USE = (Inference("tool use", Usage(500)),)


@pytest.mark.parametrize(
    ("usage", "read"),
    [
        ({"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": 60}}, Usage(90, 60)),
        ({"prompt_tokens": 90, "prompt_cache_hit_tokens": 60, "prompt_cache_miss_tokens": 30}, Usage(90, 60)),
        ({"prompt_tokens": 90, "num_cached_tokens": 60}, Usage(90, 60)),
        ({"input_tokens": 90, "input_tokens_details": {"cached_tokens": 60}}, Usage(90, 60)),
        ({"input_tokens": 70, "cache_read_input_tokens": 20}, Usage(90, 20)),
        ({"inputTokens": 90, "inputTokenDetails": {"noCacheTokens": 70, "cacheReadTokens": 20}}, Usage(90, 20)),
        ({"promptTokenCount": 90, "cachedContentTokenCount": 60}, Usage(90, 60)),
        (
            {"inputTokens": 30, "cacheWriteInputTokens": 60, "cacheDetails": [{"ttl": "1h", "inputTokens": 40}]},
            Usage(90, cache_write=60, long_cache_write=40),
        ),
        (
            {"input_tokens": 90, "input_token_details": {"cache_creation": 0, "ephemeral_1h_input_tokens": 80}},
            Usage(90, cache_write=80, long_cache_write=80),
        ),
        ({"input_tokens": 90, "input_token_details": {"flex": 30, "flex_cache_read": 60}}, Usage(90, 60, tier="flex")),
        ({"input_tokens": 9, "speed": "fast", "service_tier": "standard"}, Usage(9, tier="standard", speed="fast")),
        ({"promptTokenCount": 9, "trafficType": "ON_DEMAND_PRIORITY"}, Usage(9, tier="priority")),
        (
            {"promptTokenCount": 9, "toolUsePromptTokenCount": 500, "candidatesTokenCount": 4, "thoughtsTokenCount": 3},
            Usage(9, output=7, reasoning=3, others=TOOL_USE),
        ),
    ],
)
def test_each_vocabulary_gives_the_same_figures(usage, read):
    assert read_any_usage(usage) == read


@pytest.mark.parametrize(("whole", "output"), [(150, 50), (180, 80)])
def test_the_total_shows_whether_reasoning_is_inside_the_output(whole, output):
    usage = {"prompt_tokens": 100, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 30}}
    assert read_any_usage(usage | {"total_tokens": whole}).output == output


def iteration(kind, sent, output, **fields):
    return {"type": kind, "input_tokens": sent, "output_tokens": output, **fields}


def test_the_turns_of_a_providers_loop_do_not_add_up_to_the_input():
    turns = [iteration("message", 80, 8), iteration("advisor_message", 81, 9, model="big"), iteration("message", 90, 2)]
    usage = read_any_usage({"input_tokens": 170, "output_tokens": 10, "iterations": turns})
    assert (usage.input, usage.output) == (80, 10)
    assert usage.others == (Inference("advisor", Usage(81, output=9), "big"), Inference("message", Usage(90)))
    assert merge_usage(Usage(170, output=10), usage) == usage


@pytest.mark.parametrize(("declined_after", "billed"), [(0, []), (7, ["first"])])
def test_an_attempt_that_was_declined_is_billed_only_if_it_wrote(declined_after, billed):
    turns = [
        iteration("message", 53, declined_after, model="first"),
        iteration("fallback_message", 41, 2, model="next"),
    ]
    usage = read_any_usage({"input_tokens": 41, "output_tokens": 2, "iterations": turns})
    assert (usage.input, [other.model for other in usage.others]) == (41, billed)


def test_a_stream_keeps_the_providers_edits():
    applied = [{"type": "clear_tool_uses_20250919", "cleared_tool_uses": 2, "cleared_input_tokens": 900}]
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
        {"type": "message_delta", "delta": {}, "context_management": {"applied_edits": applied}},
    ]
    run = run_of({"request": {"model": "claude-sonnet-4-6", "messages": [user("Hi")]}, "response": events})
    assert run.call(1).edits == (ProviderEdit(EditKind.TOOL_RESULTS, 2, 900),)


def call_of(**attributes):
    return run_of(traces(span(1, chat(user("Hi"), assistant("Ho")) | attributes))).call(1)


def test_a_span_keeps_the_tier_and_the_long_writes_of_its_raw_response():
    assert call_of(**{"openai.response.service_tier": "flex"}).usage.tier == "flex"
    assert call_of(**{"anthropic.usage.speed": "fast"}).usage.speed == "fast"
    own = {"input_tokens": 10, "cache_creation_input_tokens": 90, "cache_creation": {"ephemeral_1h_input_tokens": 90}}
    assert call_of(**{"output.value": json.dumps({"content": [], "usage": own})}).usage.long_cache_write == 90


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("gpt-4.1", {"model": "gpt-4.1", "stop": ["End"], "frequency_penalty": 1}),
        ("claude-sonnet-4-5", {"model": "claude-sonnet-4-5", "stop_sequences": ["End"]}),
        ("gemini-2.5-flash", {"generationConfig": {"stopSequences": ["End"], "frequencyPenalty": 1}}),
    ],
)
def test_a_spans_settings_reach_the_call_in_its_dialect(model, params):
    settings = {"model": model, "stop_sequences": '["End"]', "frequency_penalty": 1}
    assert call_of(**{f"gen_ai.request.{key}": value for key, value in settings.items()}).params == params


@pytest.mark.parametrize(
    ("buckets", "read"),
    [
        ({"input": 0, "input_flex": 10, "input_flex_cache_read": 90}, Usage(100, 90, tier="flex")),
        (
            {"input": 10, "input_cache_creation": 90, "input_ephemeral_1h_input_tokens": 90},
            Usage(100, cache_write=90, long_cache_write=90),
        ),
    ],
)
def test_langfuses_buckets_give_tiers_and_lifetimes(buckets, read):
    row = {"id": "o", "traceId": "t", "type": "GENERATION", "startTime": "2026-06-01T09:00:00Z", "input": [user("Hi")]}
    assert run_of(row | {"usageDetails": buckets}).call(1).usage == read


def test_a_price_among_the_counts_is_no_count():
    assert read_any_usage({"input": 9, "cost": {"cacheRead": 1.201}}) == Usage(9)


def test_thinking_that_only_the_total_shows_is_output():
    response = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 415}}
    run = run_of({"request": {"model": "gemini-2.5-flash", "messages": [user("Hi")]}, "response": response})
    assert run.call(1).usage == Usage(10, output=405, reasoning=400)
