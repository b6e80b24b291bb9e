import json

import pytest

from bloatscope.loading.storing import store_runs
from bloatscope.replay.assembly import open_call
from bloatscope.store import reads
from bloatscope.trims import TRIMS, parse_trim
from ingest.errors import Refusal
from ingest.model import Kind
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, contents, incident, last_call, planned, text_of
from tests.support.runs import assistant, run_of, system, tool, tool_turn, user

LONG = "The parcel left the depot in the morning and was carried north by road. " * 5


def lookups(count):
    return [turn for n in range(count) for turn in tool_turn("get_item", {"n": n}, {"sku": n, "log": LONG}, f"c{n}")]


def offered(side):
    return [block.name for block in side.blocks if block.kind is Kind.TOOL_SCHEMA]


def results(side):
    return [block.text for block in side.blocks if block.kind is Kind.TOOL_RESULT]


@pytest.mark.parametrize("name", TRIMS)
def test_a_trim_is_spelled_as_it_is_parsed(name):
    assert str(parse_trim(name.upper().replace("-", "_"))) == name


def test_settings_are_read_as_people_type_them():
    assert str(parse_trim(" mask-results: Keep = 1 , step=4,")) == "mask-results:keep=1,step=4"
    assert parse_trim("project-fields:fields=a,b,tool=get").fields == "a,b"


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("mask-result", "Did you mean mask-results"),
        ("mask-results:kep=1", "It takes keep=…, step=…"),
        ("mask-results:keep=-1", "cannot take keep=-1"),
        ("mask-results:step=0", "cannot take step=0"),
        ("tool-budget:share=nan", "cannot take share=nan"),
        ("drop-superseded:mode=hide", "cannot take mode=hide"),
        ("dedupe:3", "It has no settings"),
    ],
)
def test_a_wrong_spelling_is_explained(spelling, message):
    with pytest.raises(Refusal, match=message):
        parse_trim(spelling)


def test_drop_unused_tools_keeps_what_the_run_calls_later():
    context = last_call([user("Hi"), *lookups(1)], tools=[tool("get_item"), tool("refund")]).at(1)
    plan = planned(context, "drop-unused-tools")
    assert offered(plan.trimmed) == ["get_item"]
    assert [warning.kind for warning in plan.warnings] == ["hindsight"]


def test_a_tag_as_scope_keeps_what_runs_like_it_called(store):
    tools = [tool(name) for name in ("get_a", "get_b", "get_c")]
    runs = [
        run_of(
            {
                "id": name,
                "messages": [user("Hi"), *tool_turn(name, {}, "ok")],
                "tools": tools,
                "metadata": {"flow": flow},
            }
        )
        for name, flow in (("get_a", "x"), ("get_b", "x"), ("get_c", "y"))
    ]
    store_runs(store, runs)
    context = open_call(store, reads.read_analysis(store, runs[0].id), 1)
    assert offered(planned(context, "drop-unused-tools:scope=flow").trimmed) == ["get_a", "get_b"]
    with pytest.raises(Refusal, match=r"no tag 'team'.*flow"):
        planned(context, "drop-unused-tools:scope=team")


def test_tool_search_follows_the_question_behind_a_yes():
    tools = [tool("cancelOrder"), tool("get_weather", "The forecast for a city."), tool("send_invoice")]
    context = last_call([user("Hello there"), assistant("Shall I cancel the order?"), user("Yes")], tools=tools)
    assert offered(planned(context, "tool-search:k=1").trimmed) == ["cancelOrder"]


def orders():
    def order(name, status, call_id):
        return tool_turn("get_order", {"order_id": name}, {"order_id": name, "status": status, "total": 5}, call_id)

    return last_call(
        [user("Hi"), *order("W1", "pending", "a"), *order("W2", "pending", "b"), *order("W1", "sent", "c")]
    )


def test_drop_superseded_removes_the_field_from_its_own_record_only():
    plan = planned(orders(), "drop-superseded")
    assert [json.loads(text).get("status") for text in results(plan.trimmed)] == [None, "pending", "sent"]
    assert plan.trimmed.tokens < plan.original.tokens


def test_drop_superseded_can_label_instead():
    first = json.loads(results(planned(orders(), "drop-superseded:mode=mark").trimmed)[0])
    assert first["status"] == "pending [outdated, now: sent]"


def test_drop_superseded_leaves_a_value_that_is_still_current():
    assert not planned(orders().at(3), "drop-superseded").differs


def test_drop_superseded_takes_old_addresses_out_of_prose():
    plan = planned(incident("old-address"), "drop-superseded")
    assert OLD_ADDRESS not in text_of(plan.trimmed)
    assert NEW_ADDRESS in text_of(plan.trimmed)
    assert plan.trimmed.tokens < plan.original.tokens
    assert not plan.guards


@pytest.mark.parametrize(("settings", "masked"), [("", 4), (":keep=0", 7), (":keep=9", 0), (":keep=1,step=4", 4)])
def test_mask_results_stubs_the_oldest(settings, masked):
    found = results(planned(last_call([user("Hi"), *lookups(7)]), f"mask-results{settings}").trimmed)
    assert [LONG not in text for text in found] == [True] * masked + [False] * (7 - masked)


def test_tool_budget_outlines_the_oldest_until_the_rest_fit():
    context = incident("vendor-payloads")
    plan = planned(context, "tool-budget")
    held = sum(context.tokens(part) for part in plan.trimmed.parts if part.block.kind is Kind.TOOL_RESULT)
    assert 0.35 < held / context.ledger.count(context.number).window <= 0.4
    assert json.loads(results(plan.trimmed)[0]).keys() == {"status", "fields", "ref"}
    assert results(plan.trimmed)[-1] == results(plan.original)[-1]


def test_tool_budget_asks_for_an_unknown_window():
    context = last_call([user("Hi"), *lookups(3)], model="home-made")
    with pytest.raises(Refusal, match="window=32000"):
        planned(context, "tool-budget")
    assert planned(context, "tool-budget:window=200").differs


def test_project_fields_keeps_what_was_used_or_listed():
    record = {"id": "K77", "items": [{"price": 1250, "note": LONG}], "depot": "Leeds"}
    context = last_call([user("Price?"), *tool_turn("get_item", {}, record)], assistant("It costs 1250."))
    used, listed = planned(context, "project-fields"), planned(context, "project-fields:fields=depot+items.price")
    assert json.loads(results(used.trimmed)[0]) == {"id": "K77", "items": [{"price": 1250}]}
    assert json.loads(results(listed.trimmed)[0]) == {"items": [{"price": 1250}], "depot": "Leeds"}
    assert [plan.trims[0].hindsight for plan in (used, listed)] == [True, False]


@pytest.mark.parametrize(("trim", "indexed"), [("top-passages:k=1", False), ("manifest:k=1", True)])
def test_retrieval_trims_keep_the_document_that_answers(trim, indexed):
    topics = {"a": "Trains leave hourly.", "b": "The warranty lasts two years.", "c": "Lunch is at noon."}
    documents = "".join(f'<document id="{key}">{LONG}{text}</document>\n' for key, text in topics.items())
    (prompt,) = contents(planned(last_call([user(f"{documents}How long is the warranty?")]), trim).trimmed)
    assert [text in prompt for text in topics.values()] == [False, True, False]
    assert prompt.endswith("How long is the warranty?")
    assert ('id="c"' in prompt) == indexed


def test_dedupe_keeps_one_copy_and_the_attempt_that_worked():
    attempts = [
        *tool_turn("get_item", {"id": "K7"}, "Error: timeout", "a"),
        *tool_turn("get_item", {"id": "K7"}, LONG, "b"),
    ]
    context = last_call([user("Hi"), *attempts, *tool_turn("get_item", {"id": "K7"}, LONG, "c")])
    assert results(planned(context, "dedupe").trimmed) == ["[repeated elsewhere]", LONG]


def test_sliding_window_keeps_the_system_prompt_and_whole_pairs():
    context = last_call([system("Be brief."), user("Hi"), *lookups(4)])
    messages = planned(context, "sliding-window:messages=3").trimmed.request["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool"]
    assert messages[1]["content"] == "[Earlier turns were removed.]"
    assert messages[-1]["tool_call_id"] == "c3"


def test_working_state_holds_what_the_dropped_turns_settled():
    context = last_call(
        [
            user("Refund my broken lamp from order 88213. Never contact my office. Is it insured?"),
            user("You may use my gift card."),
            *lookups(5),
            *tool_turn("issue_refund", {"order": "88213"}, {"ok": True}, "r"),
            *tool_turn("send_label", {"order": "88213"}, "Error: printer offline", "s"),
            user("Thanks"),
        ]
    )
    plan = planned(context, "working-state:keep=1")
    state, latest = contents(plan.trimmed)
    for part in (
        "Goal:\n- Refund my broken lamp",
        "Completed actions:\n- issue_refund(88213)",
        "Pending actions:\n- send_label(88213) failed",
        "Permissions:\n- You may use my gift card.",
        "Constraints:\n- Never contact my office.",
        "Open questions:\n- Is it insured?",
        "References:\n- get_item(0)",
    ):
        assert part in state
    assert latest == "Thanks"
    assert not plan.guards


def test_working_state_tells_current_from_superseded():
    (state,) = [p.block.text for p in planned(incident("old-address"), "working-state").trimmed.parts if p.changed]
    current, superseded = state.split("Superseded, do not use")
    assert NEW_ADDRESS in current and OLD_ADDRESS not in current
    assert OLD_ADDRESS in superseded


@pytest.mark.parametrize("trim", ["restore-instructions", "working-state"])
def test_a_rule_that_the_framework_cut_comes_back(trim):
    plan = planned(incident("forgotten-rule"), trim)
    assert "over €5,000" not in text_of(plan.original)
    assert "over €5,000" in text_of(plan.trimmed)


def test_restore_instructions_ignores_a_prompt_that_only_changed_its_clock():
    assert not planned(incident("filling-window"), "restore-instructions").differs


def test_isolate_leaves_actions_and_the_unfinished_stretch():
    paying = tool_turn("pay_invoice", {"id": 1}, "paid", "p")
    plan = planned(last_call([user("Pay it"), *lookups(3), *paying, *tool_turn("get_item", {}, LONG, "z")]), "isolate")
    assert results(plan.trimmed) == ["paid", LONG]
    (prompt,) = plan.prompts.wanted.values()
    assert prompt.count("Result of get_item") == 3
    assert "needs-model" in [warning.kind for warning in plan.warnings]


def test_blocks_are_switched_off_and_edited_by_hand():
    context = last_call([system("Be brief."), user("Hi"), *lookups(2)])
    plan = planned(context, without=(3,), edits=((0, "Be kind."),))
    assert [message.get("tool_call_id") for message in plan.trimmed.request["messages"]] == [None, None, None, "c1"]
    assert contents(plan.trimmed)[0] == "Be kind."
    with pytest.raises(Refusal, match="JSON object"):
        planned(context, edits=((2, "{broken"),))
