"""The trims that spare the cache: shrinking on arrival, masks in steps, cache markers, and `auto`, which joins them."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.analysis.pipeline import analyse
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.trims.compact_json import compact_json
from bloatscope.trims.context import CallContext
from bloatscope.trims.identifiers import find_identifiers
from bloatscope.trims.runtime import trim
from tests.support.conversations import MODELS, request_in
from tests.support.provider_rules import check_request
from tests.support.runs import analysed, assistant, run_of, system, tool, tool_turn, user
from tests.trims.strategies import LIST_KEYS, POLICY, RULES, TOOLS, drop_thinking, make_request

scalars = st.none() | st.booleans() | st.integers() | st.text('ab é"', max_size=3)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "a", "a.b"]), inner)
        | st.lists(st.fixed_dictionaries({"identifier": inner, "description": inner}), min_size=2, max_size=4)
    ),
)


def expand(value):
    """Undo the tables, knowing only what the manual says of them."""
    if isinstance(value, list):
        return [expand(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "columns" not in value:
        return {key: expand(item) for key, item in value.items()}

    def read_row(row):
        record = {}
        for column, cell in zip(value["columns"], row, strict=True):
            *parents, key = column.split(".")
            holder = record
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[key] = expand(cell)
        return record

    if "row_groups" in value:
        return [list(map(read_row, group)) for group in value["row_groups"]]
    records = list(map(read_row, value["rows"]))
    return {record[value["keyed_by"]]: record for record in records} if "keyed_by" in value else records


def shrink(result, arguments=None, policy="shrink-results"):
    return trim([user("Go."), *tool_turn("run", arguments or {}, result)], policy)[-1]["content"]


@given(st.lists(values, min_size=1, max_size=3))
def test_compact_json_loses_nothing(value):
    assert expand(json.loads(compact_json(json.dumps(value, indent=2)))) == value


def test_like_records_become_a_table():
    stock = {f"K{n}": {"item_id": f"K{n}", "options": {"colour": "red", "size": n}} for n in range(3)}
    assert json.loads(shrink(stock)) == {
        "keyed_by": "item_id",
        "columns": ["item_id", "options.colour", "options.size"],
        "rows": [["K0", "red", 0], ["K1", "red", 1], ["K2", "red", 2]],
    }
    assert expand(json.loads(shrink(stock))) == stock


def test_numbers_keep_their_digits():
    assert shrink('{"price": 1.10, "id": 12345678901234567890123, "name": "Zo\\u00eb"}') == (
        '{"price":1.10,"id":12345678901234567890123,"name":"Zoë"}'
    )


@pytest.mark.parametrize(
    ("result", "arguments"),
    [
        ('{\n  "name": "app"\n}', {"command": "cat package.json"}),
        ('{\n  "name": "app"\n}', {"file_path": ".babelrc"}),
        ('{"a": 1, "a": 2}', {}),
        ('{"half": "\\ud83d"}', {}),
        ("[" * 5000 + "]" * 5000, {}),
        ("id,name\r1,Al\r2,Bo\n", {}),
    ],
)
def test_what_must_keep_its_exact_text_is_left_alone(result, arguments):
    assert shrink(result, arguments) == result


def test_a_commands_output_is_kept_as_a_terminal_shows_it():
    output = "\x1b[32mok\x1b[0m\n 10% |#\r 60% |###\r100% |#####\n" + "retrying the lock\n" * 50
    assert shrink(output) == "ok\n100% |#####\nretrying the lock\n[49 more of that line]\n"


def test_a_result_over_the_limit_keeps_its_ends_and_the_ids_between():
    left = shrink(f"Start. {POLICY * 3} See INV-20931. {POLICY * 3} End.", policy="shrink-results:limit=600")
    assert left.startswith("Start.") and left.endswith("End.") and "INV-20931" in left and len(left) <= 600


def test_ids_and_paths_are_told_from_words_and_amounts():
    text = "Order #W123 (well-known, 19.99) is in src/app.py:12:def load_all, see https://x.io/a and setup.py."
    assert find_identifiers(text) == ("#W123", "src/app.py", "load_all", "https://x.io/a", "setup.py")


def explore(steps, name="get_order"):
    """An agent that reads one long record on each step."""
    record = [
        (name, {"id": f"W{n}"}, {"note": f"{POLICY * 4} See lib/part_{n}.py. {POLICY * 4}"}) for n in range(steps)
    ]
    return [("user", "Audit the orders."), *(("tools", "", [call]) for call in record)]


@pytest.mark.parametrize("dialect", MODELS)
def test_the_start_of_the_input_changes_only_in_rare_steps(dialect):
    turns, key = explore(40), LIST_KEYS.get(dialect, "messages")
    requests = [trim(drop_thinking(make_request(dialect, turns[:n])), "mask-in-steps") for n in range(2, 42)]
    for request in requests:
        check_request(dialect, request)
    # The last message is left out, since Bedrock's marker moves on from it.
    steps = sum(old[key][:-1] != new[key][: len(old[key]) - 1] for old, new in pairwise(requests))
    assert 2 <= steps <= 8
    last = json.dumps(requests[-1])
    assert 3 <= last.count(POLICY) / 8 <= 15
    assert all(f"lib/part_{n}.py" in last for n in range(40))


@pytest.mark.parametrize("dialect", MODELS)
def test_auto_sends_a_valid_request_and_the_one_that_replay_tested(dialect):
    request, key = drop_thinking(make_request(dialect, explore(20))), LIST_KEYS.get(dialect, "messages")
    trimmed = trim(request)
    check_request(dialect, trimmed)
    context = CallContext(analyse(run_of({"model": MODELS[dialect], "request": request})), 1)
    assert trimmed[key] == Plan(context, Recipe(("auto",))).trimmed.request[key]
    assert trimmed | {key: None} == request | {key: None}
    assert len(json.dumps(trimmed)) < 0.7 * len(json.dumps(request))


def test_a_short_conversation_is_not_masked():
    request = make_request("openai-chat", explore(6))
    assert trim(request, "mask-in-steps") == request


@pytest.mark.parametrize("name", ["load_skill", "AskUserQuestion", "get_policies"])
def test_instructions_and_answers_that_a_tool_fetched_stay(name):
    request = make_request("openai-chat", explore(30, name))
    assert trim(request, "mask-in-steps") == request


def test_an_old_call_keeps_its_keys_when_its_long_argument_is_cut():
    messages = [user("Write them.")]
    for n in range(30):
        messages += tool_turn("write", {"path": f"f{n}.txt", "text": f"{POLICY * 5} uses load_{n}"}, "ok", f"c{n}")
    first, *_, last = (json.loads(m["tool_calls"][0]["function"]["arguments"]) for m in trim(messages)[1::2])
    assert first["path"] == "f0.txt" and first["text"].startswith("Returns") and "load_0" in first["text"]
    assert len(first["text"]) < 300 < len(last["text"])
    assert trim(messages, "mask-in-steps:arguments=keep") == messages


def list_markers(request):
    lists = [request.get("system"), *(message["content"] for message in request["messages"])]
    return [
        at for at, parts in enumerate(lists) if "cache_control" in (said := json.dumps(parts)) or "cachePoint" in said
    ]


def unmarked_request(dialect, model=None):
    request = request_in(dialect, POLICY * 6, TOOLS, explore(3))
    request.pop("stream", None)
    if dialect == "anthropic-messages":
        request["system"] = POLICY * 6
    if dialect == "bedrock-converse":
        request["system"].pop(), request["messages"][-1]["content"].pop()
        return request | {"modelId": model or MODELS[dialect]}
    return request | {"model": model or MODELS[dialect]}


@pytest.mark.parametrize(
    ("dialect", "model", "marked"),
    [
        ("anthropic-messages", None, [0, 5, 7]),
        ("bedrock-converse", None, [0, 5, 7]),
        ("openai-chat", "anthropic/claude-sonnet-4.5", [1, 6, 8]),
        ("openai-chat", "gpt-4.1", []),
        ("bedrock-converse", "meta.llama3-70b", []),
    ],
)
def test_claude_is_asked_to_cache_the_instructions_and_the_last_two_inputs(dialect, model, marked):
    trimmed = trim(unmarked_request(dialect, model), "cache-markers")
    check_request(dialect, trimmed)
    assert list_markers(trimmed) == marked
    assert trim(trimmed, "cache-markers") == trimmed


def test_no_marker_is_added_where_it_would_not_pay_or_is_not_needed():
    automatic = unmarked_request("anthropic-messages") | {"cache_control": {"type": "ephemeral"}}
    question = {"model": "claude-sonnet-4-5", "max_tokens": 9, "system": POLICY * 9, "messages": [user("Why?")]}
    short = question | {"system": RULES, "messages": [user("Hi"), assistant("Hello."), user("Why?")]}
    for request in (automatic, question, short):
        assert trim(request, "cache-markers") == request


def test_a_prompt_that_holds_documents_is_marked_as_one_text():
    prompt = f"Read <doc>{POLICY * 6}</doc> and answer."
    request = {"model": "claude-sonnet-4-5", "messages": [system(RULES), user(prompt)], "tools": [tool("look")]}
    marked = [{"type": "text", "text": prompt, "cache_control": {"type": "ephemeral"}}]
    assert trim(request, "cache-markers")["messages"] == [system(RULES), user(marked)]


def test_no_guard_blames_auto_for_what_it_kept():
    messages = [user("Write the notes, then quote a fare.")]
    for n in range(30):
        messages += tool_turn("write_file", {"path": f"note_{n}.txt", "text": POLICY * 5}, "ok", f"c{n}")
    fares = [{"flight": f"HAT{n}", "basic": 51 + n, "economy": 209 + n, "business": 345 + n} for n in range(5)]
    messages += [*tool_turn("get_fares", {}, fares), assistant("HAT0 costs 209 in economy, or 345 in business.")]
    plan = Plan(CallContext(analysed(messages), 32), Recipe(("auto",)))
    assert plan.trimmed.tokens < plan.original.tokens / 2
    assert not plan.guards
