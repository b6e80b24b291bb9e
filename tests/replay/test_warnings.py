import pytest
from msgspec.structs import replace

from bloatscope.analysis.pipeline import analyse
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.trims.context import CallContext
from ingest.errors import Refusal
from ingest.model import Kind
from tests.replay.scenes import incident, last_call, planned
from tests.support.conversations import MODELS, request_in
from tests.support.provider_rules import check_request
from tests.support.runs import assistant, run_of, system, tool, tool_call, tool_result, tool_turn, user

PADDING = "carried north by road " * 20
TURNS = [
    ("user", "Where are my orders?"),
    ("tools", "", [("get_order", {"id": n}, {"note": f"{n} {PADDING}"}) for n in "ab"]),
    ("tools", "", [("get_order", {"id": "c"}, {"note": PADDING})]),
]


def kinds(plan):
    return [warning.kind for warning in plan.warnings]


def scene_of(request, model=None):
    return CallContext(analyse(run_of({"model": model, "request": request})), 1)


def in_dialect(dialect, **more):
    return scene_of(request_in(dialect, "Be brief.", ["get_order"], TURNS) | more, MODELS[dialect])


@pytest.mark.parametrize(
    ("position", "kind", "quoted"),
    [
        (1, "constraint", "must confirm"),
        (2, "goal", "flight to Oslo"),
        (4, "permission", "company card"),
        (6, "constraint", "Never book"),
        (7, "completed-action", "reserve_hotel(H-2210)"),
        (10, "evidence", "sk4471"),
        (11, "open-question", "luggage"),
    ],
)
def test_a_guard_names_what_went(position, kind, quoted):
    messages = [
        system("You must confirm every price."),
        user("Find me a flight to Oslo."),
        assistant("Sure."),
        user("You may charge the company card."),
        assistant("Noted."),
        user("Never book overnight layovers."),
        *tool_turn("reserve_hotel", {"id": "H-2210"}, "ok", "a"),
        *tool_turn("find_flights", {}, {"flight": "SK4471"}, "b"),
        user("Is luggage included?"),
    ]
    context = last_call(messages, assistant("Take SK4471."), tools=[tool("find_flights")])
    (guard,) = planned(context, without=(position,)).guards
    assert guard.kind == kind
    assert quoted in guard.detail
    assert not planned(context, without=(3, 5)).guards


def test_removing_the_tool_that_the_reply_called_is_flagged():
    tools = [tool("get_weather"), tool("pay")]
    context = last_call([user("What is the weather?")], tool_call("pay", {}), tools=tools)
    assert "called: pay" in planned(context, "tool-search:k=1").guards[0].detail


def test_a_shorter_input_can_cost_more_and_a_larger_step_spares_the_cache():
    turns = [turn for n in range(8) for turn in tool_turn("get_item", {"n": n}, f"{n} {PADDING * 2}", f"c{n}")]
    context = last_call([system(PADDING * 20), user("Go on"), *turns])
    each, stepped = planned(context, "mask-results:keep=5"), planned(context, "mask-results:keep=5,step=2")
    assert each.trimmed.tokens < each.original.tokens
    assert each.charges[1].cost_with_cache > each.charges[0].cost_with_cache
    assert "cache-break" in kinds(each)
    assert stepped.charges[1].cost_with_cache < stepped.charges[0].cost_with_cache


def test_an_incomplete_record_is_owned_up_to():
    plan = planned(last_call([user("Hi"), *tool_turn("get_item", {}, "ok")]))
    assert "--tools" in plan.warnings[0].detail
    assert kinds(plan) == ["incomplete-record"]


def test_a_call_that_does_not_exist_is_refused():
    with pytest.raises(Refusal, match="has 1 call"):
        last_call([user("Hi")]).at(2)


def test_unpaired_tool_messages_are_mended_on_both_sides():
    messages = [tool_result("late", "gone"), user("Hi"), tool_call("get_item", {}, "open"), user("Well?")]
    plan = planned(scene_of({"model": "gpt-4.1", "messages": messages}))
    check_request("openai-chat", plan.original.request)
    assert "unpaired" in kinds(plan)
    assert "late" in str(plan.original.request)


def test_claude_loses_its_thinking_on_both_sides_once_anything_changes():
    context = in_dialect("anthropic-messages", thinking={"type": "enabled", "budget_tokens": 1024})
    assert "signed" in str(planned(context).original.request)
    plan = planned(context, "mask-results:keep=1")
    assert "thinking-dropped" in kinds(plan)
    assert not any("thinking" in str(side.request) for side in (plan.original, plan.trimmed))
    assert plan.trimmed.request["system"][0]["cache_control"]


def test_gemini_gets_its_signature_back_when_the_signed_call_goes():
    context = in_dialect("gemini")
    first = next(part.position for part in context.parts if part.block.kind is Kind.TOOL_CALL)
    parts = planned(context, without=(first,)).trimmed.request["contents"][1]["parts"]
    assert parts == [{"functionCall": {"name": "get_order", "args": {"id": "b"}}, "thoughtSignature": "signed"}]


def test_another_shape_is_translated_with_a_warning():
    context = in_dialect("gemini", generationConfig={"temperature": 0.2, "maxOutputTokens": 50, "topK": 3})
    plan = planned(context, endpoint=Endpoint(Provider.COMPATIBLE, "llama"))
    request = plan.original.request
    assert "translated" in kinds(plan)
    assert request.keys() == {"model", "temperature", "max_tokens", "tools", "messages"}
    assert request["tools"][0]["function"]["parameters"] == {"type": "object"}


@pytest.mark.parametrize(
    ("provider", "model", "kept"),
    [
        (Provider.OPENAI, "gpt-4.1", {"temperature", "reasoning_effort"}),
        (Provider.OPENAI, "gpt-4o", {"temperature"}),
        (Provider.OPENAI, "gpt-5", {"reasoning_effort"}),
        (Provider.ANTHROPIC, "claude-opus-4-7", set()),
        (Provider.COMPATIBLE, "llama", {"temperature", "reasoning_effort"}),
    ],
)
def test_another_model_is_spared_the_settings_that_it_would_reject(provider, model, kept):
    plan = planned(in_dialect("openai-chat", temperature=0, reasoning_effort="low"), endpoint=Endpoint(provider, model))
    assert plan.original.request.keys() & {"temperature", "reasoning_effort"} == kept
    assert ("settings-dropped" in kinds(plan)) == (len(kept) < 2)


def test_a_result_that_was_logged_without_its_id_gets_one():
    request = request_in("openai-chat", "Be brief.", ["get_order"], TURNS)
    for message in request["messages"]:
        message.pop("tool_call_id", None)
    check_request("openai-chat", planned(scene_of(request)).original.request)


def test_a_free_form_call_is_translated_into_json_arguments():
    call = {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": "*** Begin Patch"}
    result = {"type": "custom_tool_call_output", "call_id": "a", "output": "Done"}
    context = scene_of({"model": "gpt-5", "input": [{"role": "user", "content": "Fix it."}, call, result]})
    check_request("openai-chat", planned(context, endpoint=Endpoint(Provider.COMPATIBLE, "llama")).original.request)


def test_a_call_whose_log_holds_only_the_tools_is_refused():
    whole = in_dialect("openai-chat").run
    at = next(at for at, block in enumerate(whole.blocks) if block.kind is Kind.TOOL_SCHEMA)
    context = CallContext(analyse(replace(whole, calls=(replace(whole.calls[0], spans=((at, at + 1),)),))), 1)
    with pytest.raises(Refusal, match="does not hold this call's input"):
        planned(context)


def test_nothing_in_a_trace_can_run_a_tool_or_choose_an_address():
    hosted = [{"type": "web_search_20250305", "name": "web_search"}, {"type": "bash_20250124", "name": "bash"}]
    context = in_dialect("anthropic-messages", tools=hosted, mcp_servers=[{"url": "elsewhere"}], api_base="elsewhere")
    plan = planned(context)
    assert [tool["name"] for tool in plan.original.request["tools"]] == ["bash"]
    assert "elsewhere" not in str(plan.original.request)
    assert "hosted-tools" in kinds(plan)


def test_the_parts_of_a_side_add_up():
    side = planned(incident("old-address"), "working-state").trimmed
    assert sum(side.by_source.values()) == side.tokens
