import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.tokens import typescript
from bloatscope.tokens.estimator import estimate
from bloatscope.tokens.families import DEFAULT, FAMILIES, find_family, load_constants, look_up_preamble
from bloatscope.tokens.text import count_text
from ingest.exchanges import read_exchange
from tests.support.runs import shared, system, tool, tool_turn, user

MODELS = ["gpt-4.1", "claude-sonnet-4-5", "gemini-2.5-flash", "home-made"]


def estimated(model, messages, **request):
    exchange = read_exchange({"model": model, "messages": messages, **request})
    return estimate(exchange.blocks, exchange.call)


@pytest.mark.parametrize(
    ("model", "dialect", "family"),
    [
        ("gpt-4-turbo", "openai-chat", "openai/gpt-4/cl100k"),
        ("gpt-35-turbo", "openai-chat", "openai/gpt-4/cl100k"),
        ("azure/GPT-4o-mini", "openai-chat", "openai/gpt-4/chat"),
        ("gpt-4.1", "openai-responses", "openai/gpt-4/responses"),
        ("gpt-7", "openai-chat", "openai/gpt-5/chat"),
        ("openai/o4-mini", "openai-chat", "openai/gpt-5/o-series"),
        ("openai.gpt-oss-120b-1:0", "bedrock-converse", "openai/gpt-5/oss"),
        ("o3", "openai-responses", "openai/gpt-5/responses"),
        ("claude-3-7-sonnet-latest", "anthropic-messages", "claude/4/3"),
        ("claude-sonnet-4-20250514", "anthropic-messages", "claude/4/4.0"),
        ("claude-opus-4-1", "anthropic-messages", "claude/4/4.0"),
        ("anthropic/claude-sonnet-4.5", "openai-chat", "claude/4/4.5"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock-converse", "claude/4/4.5"),
        ("claude-sonnet-6", "anthropic-messages", "claude/4.7/4.8"),
        (None, "anthropic-messages", "claude/4/4.5"),
        ("models/gemini-2.0-flash", "gemini", "gemini/2.0"),
        ("gemini-flash-latest", "gemini", "gemini/2.5/3"),
        ("llama3.1:8b", "openai-chat", "default"),
        (None, "openai-chat", "default"),
    ],
)
def test_a_model_finds_its_family(model, dialect, family):
    assert find_family(model, dialect).name == family


def test_every_family_has_constants():
    assert load_constants().keys() == {family.name for family in (*FAMILIES, DEFAULT)}


@pytest.mark.parametrize("model", ["gpt-4o", "home-made"])
def test_plain_messages_cost_their_text_four_each_and_three(model):
    assert estimated(model, [system("Be brief."), user("Hello")]) == (3 + 4) + (1 + 4) + 3


def test_openai_reads_a_function_as_typescript():
    unit = {"enum": ["C", "F"], "default": "C"}
    place = {"type": "object", "description": "Where.", "properties": {"city": {"type": "string"}}}
    parameters = {
        "$defs": {"Place": place},
        "properties": {"at": {"$ref": "#/$defs/Place"}, "unit": unit, "days": {"items": {"type": "integer"}}},
        "required": ["at"],
    }
    assert typescript.write_declaration(
        {"name": "weather", "description": "Now.\n\n  Or later.", "parameters": parameters}
    ) == (
        "// Now.\n// Or later.\ntype weather = (_: {\n// Where.\nat: {\ncity?: string,\n},\n"
        'unit?: "C" | "F", // default: C\ndays?: number[],\n}) => any;\n\n'
    )


def test_references_that_multiply_stay_small():
    levels = {f"L{n}": {"properties": {side: {"$ref": f"#/$defs/L{n + 1}"} for side in "abcdefgh"}} for n in range(30)}
    assert len(typescript.write_declaration({"name": "f", "parameters": {"$defs": levels, **levels["L0"]}})) < 100_000


def test_claude_pays_for_a_hidden_prompt_once_and_more_when_a_call_is_forced():
    def with_tools(count, **request):
        return estimated("claude-sonnet-4-5", [user("Hi")], tools=[tool(f"t{n}") for n in range(count)], **request)

    assert with_tools(1) - with_tools(0) > look_up_preamble("claude-sonnet-4-5", forced=False) == 496
    assert with_tools(2) - with_tools(1) < 60
    assert with_tools(1, tool_choice="required") - with_tools(1) == pytest.approx(92, abs=10)


def test_an_output_schema_costs_the_same_through_bedrock():
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    structure = {"jsonSchema": {"name": "place", "schema": json.dumps(schema)}}
    converse = estimated(
        "claude-sonnet-4-5",
        [user([{"text": "Hi"}])],
        outputConfig={"textFormat": {"type": "json_schema", "structure": structure}},
    )
    assert converse == estimated("claude-sonnet-4-5", [user("Hi")], system="", output_format={"schema": schema}) > 100


def test_a_deferred_tool_is_not_in_the_input():
    deferred = tool("later") | {"defer_loading": True}
    assert estimated("gpt-5", [user("Hi")], tools=[tool("now"), deferred]) == estimated(
        "gpt-5", [user("Hi")], tools=[tool("now")]
    )


def test_gemini_spends_a_token_on_each_digit():
    assert estimated("gemini-2.5-pro", [user("123456789012" * 50)]) == pytest.approx(600, rel=0.2)


def test_text_that_breaks_tiktoken_is_counted():
    assert count_text("<|endoftext|>") > 1
    assert 0 < count_text(" " * 1_000_000) < 100_000


KEYWORDS = ["type", "properties", "required", "items", "enum", "anyOf", "$ref", "$defs", "description", "default"]
ANY_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4),
)


@pytest.mark.parametrize("model", MODELS)
@given(value=ANY_JSON)
def test_any_json_in_place_of_a_schema_is_counted(model, value):
    tools = [{"type": "function", "function": {"name": "f", "description": value, "parameters": value}}]
    output = {"type": "json_schema", "json_schema": {"name": "out", "schema": value}}
    messages = [user("Hi"), *tool_turn("f", value, value)]
    whole = estimated(model, messages, tools=tools, response_format=output, tool_choice=value, thinking=value)
    assert whole > estimated(model, messages[:1])


@pytest.mark.parametrize(
    ("api", "error", "share"),
    [
        ("openai-chat", 0.02, 0.95),
        ("openai-responses", 0.02, 0.88),
        ("anthropic-messages", 0.05, 0.92),
        ("gemini", 0.05, 0.8),
    ],
)
def test_estimates_match_recorded_counts(api, error, share):
    with gzip.open(shared(f"corpus/api-calls/{api}.jsonl.gz")) as lines:
        calls = [call for call in map(json.loads, lines) if call["countable"]]
    close = 0
    for call in calls:
        exchange = read_exchange(call["request"], model=call["model"])
        close += abs(estimate(exchange.blocks, exchange.call) - call["input_tokens"]) <= max(
            5, error * call["input_tokens"]
        )
    assert close / len(calls) >= share
