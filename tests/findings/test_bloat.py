"""Findings about text that is sent and does not help."""

import pytest

from bloatscope.analysis.findings.unused_tool import _read_tool_choice
from tests.support.findings import diagnosed, kinds, logged, marked, of_kind, prose, record
from tests.support.runs import assistant, system, tool, tool_turn, user

SMALL_TALK = [user("Thanks."), assistant("You are welcome.")]


def found(kind, messages, **thresholds):
    return of_kind(diagnosed(logged([user("Help me."), *messages]), **thresholds), kind)


def test_a_tool_is_not_called_unused_when_the_log_has_no_reply():
    (line,) = logged([user("Hi"), assistant("Hello")], tools=[tool("idle")])
    assert kinds(diagnosed([line])) == {"unused-tool"}
    assert not diagnosed([line | {"response": None}]).findings


def test_a_called_tool_is_waste_in_the_calls_that_rule_it_out():
    records = logged([user("Go"), *tool_turn("fetch", {}, "ok"), assistant("Done")], tools=[tool("fetch")])
    records[1]["request"]["tool_choice"] = "none"
    analysis = diagnosed(records)
    (finding,) = analysis.findings
    assert (finding.subject, finding.call, finding.tokens) == ("fetch", 2, analysis.ledger.tokens[0])


@pytest.mark.parametrize(
    ("params", "allowed"),
    [
        ({"tool_choice": "auto"}, None),
        ({"tool_choice": {"type": "any"}}, None),
        ({"tool_choice": {"type": "none"}}, set()),
        ({"tool_choice": {"type": "tool", "name": "a"}}, {"a"}),
        ({"tool_choice": {"type": "function", "function": {"name": "a"}}}, {"a"}),
        ({"tool_choice": {"type": "allowed_tools", "tools": [{"name": "a"}, {"name": "b"}]}}, {"a", "b"}),
        ({"toolConfig": {"toolChoice": {"auto": {}}}}, None),
        ({"toolConfig": {"toolChoice": {"tool": {"name": "a"}}}}, {"a"}),
        ({"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["a"]}}}, {"a"}),
        ({"tool_config": {"function_calling_config": {"mode": "NONE"}}}, set()),
    ],
)
def test_each_providers_tool_choice_is_understood(params, allowed):
    assert _read_tool_choice(params) == allowed


@pytest.mark.parametrize("as_lines", [False, True])
def test_a_result_is_oversized_unless_most_of_its_fields_are_referred_to(as_lines):
    fields = record(1, 80) | {"total": 1200.5}
    result = "\n".join(f"{key}: {value}" for key, value in fields.items()) if as_lines else fields
    (finding,) = found("oversized-result", [*tool_turn("get_bill", {}, result), assistant("It is $1,200.50.")])
    assert "1 of its 81 fields: total" in finding.detail
    recital = assistant(" ".join(map(str, fields.values())))
    assert not found("oversized-result", [*tool_turn("get_bill", {}, result), recital])


def test_a_long_log_is_oversized_by_its_lines():
    log = "\n".join(prose(n, 8) for n in range(200))
    (finding,) = found("oversized-result", [*tool_turn("build", {}, log), assistant(f"See {prose(7, 8)}")])
    assert "1 of its 200 lines" in finding.detail


def test_a_result_is_spent_from_its_last_use():
    fields = record(1, 40)
    start, recall = [*tool_turn("get_bill", {}, fields), assistant("Got it.")], assistant(next(iter(fields.values())))
    (finding,) = found("spent-result", [*start, user("Code?"), recall, *SMALL_TALK * 6])
    assert (finding.call, finding.last_call) == (4, 9)
    assert not found("spent-result", [*start, *SMALL_TALK * 6, user("Code?"), recall])
    assert not found("spent-result", [*start, *SMALL_TALK * 6], spent_after_calls=7)


@pytest.mark.parametrize(
    ("name", "failed", "then", "is_retry"),
    [
        ("cancel_order", {"order_id": "W12345"}, {"order_id": "#W12345"}, True),
        ("cancel_order", {"why": "late", "order_id": "W12345"}, {"why": "lost", "order_id": "W12345"}, True),
        ("cancel_order", {"order_id": "W12345"}, {"order_id": "W12346"}, False),
        ("ship", {"postcode": "LS1", "name": "Ann Roe"}, {"postcode": "LS1 4AB", "name": "Ann Roe"}, True),
        ("write", {"path": "/home/demo/types/index.ts"}, {"path": "/home/demo/types/todo.ts"}, False),
        ("find_user", {"email": "ann@a.example"}, {"email": "bo@b.example"}, True),
        ("bash", {"command": "pytest tests/unit"}, {"command": "pytest tests/unit --quiet"}, True),
        ("bash", {"command": "grep Model app/store.py"}, {"command": "grep Type app/store.py"}, False),
    ],
)
def test_a_failure_is_reported_only_once_the_same_aim_is_reached(name, failed, then, is_retry):
    messages = [
        *tool_turn(name, failed, "Error: invalid input", "a"),
        *tool_turn(name, then, "fine", "b"),
        assistant("Done."),
    ]
    assert [finding.call for finding in found("failed-attempt", messages)] == [3] * is_retry


def test_after_an_outage_only_the_same_lookup_is_a_retry():
    failure = tool_turn("get_order", {"id": "W100"}, "503 Service Unavailable", "a")
    for order, is_retry in (("W100", True), ("W200", False)):
        messages = [*failure, *tool_turn("get_order", {"id": order}, "fine", "b"), assistant("Done.")]
        assert len(found("failed-attempt", messages)) == is_retry


def test_a_result_is_in_use_while_the_agent_cites_its_label_or_a_value_that_the_user_echoed():
    profile = tool_turn("get_user", {}, record(1, 40) | {"tier": "gold", "card": "GC-77120"})
    for ending in (
        [user("Any perks?"), assistant("As a gold member, yes.")],
        [user("Use 77120."), assistant("77120.")],
    ):
        assert not found("spent-result", [system("Gold members fly free."), *profile, *SMALL_TALK * 8, *ending])


def test_receipts_for_two_edits_and_a_file_that_repeats_itself_are_not_duplicates():
    edits = [tool_turn("apply_patch", {"patch": name}, prose(1, 40), name) for name in "ab"]
    read = tool_turn("read_file", {}, f"{prose(2, 60)}\n\n{prose(2, 60)}")
    assert not found("duplicate-content", [*edits[0], *edits[1], *read, assistant("Done.")])


def test_exact_near_and_paragraph_duplicates_are_found():
    text = prose(1, 150)
    for second, wording in (
        (text, "the same as"),
        (text.replace(text.split()[70], "changed"), "% the same as"),
        (f"{prose(2, 200)}\n\n{text}\n\n{prose(3, 50)}", "1 paragraph"),
    ):
        messages = [*tool_turn("load", {}, text, "a"), *tool_turn("open", {}, second, "b"), assistant("Done.")]
        (finding,) = found("duplicate-content", messages)
        assert finding.call == 3
        assert wording in finding.detail


def test_records_that_share_a_template_are_not_duplicates():
    terms = prose(1, 200)
    quotes = [tool_turn("quote", {"vendor": v}, {"vendor": v, "terms": terms}, v) for v in ("V-1001", "V-2002")]
    assert not found("duplicate-content", [*quotes[0], *quotes[1], assistant("Done.")])


def test_copies_that_no_input_holds_together_are_not_duplicates():
    messages = [user(prose(1, 80)), assistant("Yes."), user(f"{prose(1, 80)} "), assistant("Yes.")]
    assert "duplicate-content" in kinds(diagnosed(logged(messages)))
    assert "duplicate-content" not in kinds(diagnosed(logged(messages, lambda history, _: history[-1:])))


@pytest.mark.parametrize(
    ("passages", "question", "answer"),
    [
        (["The tower was designed by Quenby.", "The river floods in spring."], "Who designed the tower?", "Quenby"),
        (["塔は建築家の佐藤が設計しました。", "川は春になると氾濫します。"], "誰?", "建築家の佐藤が設計しました。"),
    ],
)
def test_a_short_answer_still_shows_which_passage_it_drew_on(passages, question, answer):
    documents = "".join(f"<document>{text} {prose(text, 20)}</document>" for text in passages)
    analysis = diagnosed(logged([user(documents + question), assistant(answer)]))
    (finding,) = of_kind(analysis, "unused-retrieval")
    assert passages[1] in marked(analysis, finding.evidence[0])


def test_unused_hits_of_a_search_are_marked_one_by_one():
    hits = [{"title": f"Hit {n}", "text": prose(n, 60)} for n in range(8)]
    messages = [user("Look it up."), *tool_turn("search_docs", {"q": "x"}, hits), assistant(prose(3, 12))]
    analysis = diagnosed(logged(messages))
    (finding,) = of_kind(analysis, "unused-retrieval")
    assert "1 of its 8 passages" in finding.detail
    assert not any("Hit 3" in marked(analysis, mark) for mark in finding.evidence)


@pytest.mark.parametrize(("place", "buried"), [(0, False), (20, True), (39, False)])
def test_evidence_is_buried_only_in_the_middle_of_one_long_message(place, buried):
    paragraphs = [prose(n, 150) + " The vault code is 771204." * (n == place) for n in range(40)]
    analysis = diagnosed(logged([user("\n\n".join(paragraphs) + "\n\nThe code?"), assistant("771204")]))
    assert [marked(analysis, f.evidence[0]) for f in of_kind(analysis, "buried-evidence")] == ["771204"] * buried


def test_reordered_tools_break_the_cache_and_a_growing_input_does_not():
    messages = [system(prose(1, 600)), user("Hi"), assistant("Hello"), *SMALL_TALK]
    records = logged(messages, tools=[tool("a"), tool("b")])
    assert "cache-break" not in kinds(diagnosed(records))
    records[1]["request"]["tools"] = [tool("b"), tool("a")]
    (finding,) = of_kind(diagnosed(records), "cache-break")
    assert (finding.subject, finding.call, finding.tokens) == ("the tool list", 2, 0)
    assert "the schema of a, which is moved" in finding.detail
    assert finding.cost > 0


def test_there_is_no_cache_break_if_the_provider_served_the_input_from_its_cache():
    records = logged([system(prose(1, 600)), user("Hi"), assistant("Hello"), *SMALL_TALK], tools=[tool("a"), tool("b")])
    size = diagnosed(records).ledger.count(2).input
    records[1]["request"]["tools"] = [tool("b"), tool("a")]
    records[1]["response"]["usage"] = {"prompt_tokens": size, "prompt_tokens_details": {"cached_tokens": size - 50}}
    assert "cache-break" not in kinds(diagnosed(records))


def test_evidence_can_be_buried_in_a_stuffed_system_prompt():
    paragraphs = [prose(n, 150) + " The vault code is 771204." * (n == 25) for n in range(50)]
    analysis = diagnosed(logged([system("\n\n".join(paragraphs)), user("The code?"), assistant("771204")]))
    assert [marked(analysis, f.evidence[0]) for f in of_kind(analysis, "buried-evidence")] == ["771204"]


@pytest.mark.parametrize(
    ("answer", "wording"), [("It was 18,250.", "takes “18,250”"), ("I cannot tell.", "asks about")]
)
def test_evidence_is_buried_behind_many_schemas_and_whether_or_not_the_reply_found_it(answer, wording):
    tickets = [f"<document>Ticket T{7100 + n}. {prose(n, 40)}{' 18,250' * (n == 40)}</document>" for n in range(80)]
    messages = [user("".join(tickets) + "What was the refund in T7140?"), assistant(answer)]
    analysis = diagnosed(logged(messages, tools=[tool(f"t{n}", prose(-n, 300)) for n in range(1, 60)]))
    (finding,) = of_kind(analysis, "buried-evidence")
    assert wording in finding.detail
    assert "T7140" in analysis.run.blocks[finding.evidence[0].position].text
