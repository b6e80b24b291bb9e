"""What findings, trims and guards reason from."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.analysis.evidence.actions import SideEffect, guess_effect
from bloatscope.analysis.evidence.commitments import find_commitments, find_missing
from bloatscope.analysis.evidence.growth import forecast_overflow
from bloatscope.analysis.evidence.passages import split_passages
from bloatscope.analysis.evidence.prefix import measure_prefixes
from bloatscope.analysis.evidence.references import References
from bloatscope.analysis.evidence.reuse import find_last_uses
from bloatscope.text.terms import extract_terms
from bloatscope.tokens.block_lifetimes import BlockLifetimes
from bloatscope.tokens.caching import count_shared_blocks
from bloatscope.tokens.ledger import Ledger
from ingest.builder import RunBuilder
from ingest.model import Call, Kind, Role, Run, make_block
from ingest.pairing import pair_tools, reports_failure
from tests.support.findings import diagnosed, logged, prose
from tests.support.runs import analysed, assistant, system, tool_turn, user

inputs = st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.integers(0, 7), max_size=8)), min_size=1, max_size=8)


def run_from(requests):
    builder = RunBuilder()
    for thread, numbers in requests:
        blocks = [make_block(Kind.TEXT, Role.SYSTEM if n < 3 else Role.USER, f"text {n}") for n in numbers]
        builder.request(Call(thread=thread), blocks, [make_block(Kind.TEXT, Role.ASSISTANT, "reply")])
    return builder.build(Run(id="r", name="r", format="test"))


@given(inputs)
def test_carry_agrees_with_each_calls_own_positions(requests):
    run = run_from(requests)
    carry, sent = BlockLifetimes(run), {number: set(call.positions()) for number, call in enumerate(run.calls, 1)}
    for number, positions in sent.items():
        step = carry.step(number)
        before = sent.get(step.previous, set())
        assert (set(step.entered), set(step.left)) == (positions - before, before - positions)
    for position in range(len(run.blocks)):
        calls = [number for number in sent if position in sent[number]]
        assert carry.calls_sending(position) == calls == [n for n in sent if carry.sends(n, position)]
        assert carry.calls_sending(position, 2, 4) == [n for n in calls if 2 <= n <= 4]
        assert (carry.first_sent(position), carry.last_sent(position)) == (
            min(calls, default=None),
            max(calls, default=None),
        )
        assert (carry.together(0, position) or [None])[0] == next((n for n in calls if 0 in sent[n]), None)


@given(inputs)
def test_the_cacheable_prefix_is_the_common_start_of_two_inputs(requests):
    ledger = Ledger(run := run_from(requests))
    for number, prefix in enumerate(measure_prefixes(ledger), 1):
        previous = ledger.lifetimes.step(number).previous
        before = run.input(run.call(previous)) if previous else []
        assert prefix.blocks == count_shared_blocks(before, run.input(run.call(number)))
        assert (prefix.was is None) == (prefix.blocks == len(before))
        assert prefix.tokens <= ledger.count(number).input


def call(call_id=None, name="f"):
    return make_block(Kind.TOOL_CALL, Role.ASSISTANT, "{}", name=name, call_id=call_id)


def result(call_id=None, name=None, text="ok", error=False):
    return make_block(Kind.TOOL_RESULT, Role.TOOL, text, name=name, call_id=call_id, error=error)


@pytest.mark.parametrize(
    ("blocks", "answers"),
    [
        pytest.param([call("a"), call("b"), result("b"), result("a")], {2: 1, 3: 0}, id="by id"),
        pytest.param([call("a"), result("a"), call("a"), result("a")], {1: 0, 3: 2}, id="an id used twice"),
        pytest.param([call("a"), call("a"), result("a"), result("a")], {2: 0, 3: 1}, id="twice in one reply"),
        pytest.param(
            [call(name="f"), call(name="g"), result(name="g"), result()], {2: 1, 3: 0}, id="by name and order"
        ),
        pytest.param([call("a"), result("a"), result("a", text="[cleared]")], {1: 0, 2: 0}, id="a shortened copy"),
        pytest.param([call("a"), result("z")], {}, id="a stranger"),
    ],
)
def test_results_are_paired_with_their_calls(blocks, answers):
    partner = pair_tools(blocks)
    assert {at: partner[at] for at in partner if blocks[at].kind is Kind.TOOL_RESULT} == answers
    assert all(partner[partner[asked]] == asked for asked in answers.values())


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Error: no such order", True),
        ("ValueError: bad date", True),
        ("Traceback (most recent call last):", True),
        ("Request timed out after 30s", True),
        ("503 Service Unavailable", True),
        ("Permission denied", True),
        ("search() got an unexpected keyword argument 'q'", True),
        ('{"error": {"code": 429}}', True),
        ('{"errors": [{"message": "no"}]}', True),
        ('{"success": false}', True),
        ('{"result": "Error: no such order"}', True),
        ('{"status": "failed"}', True),
        ('{"status_code": 500, "body": ""}', True),
        ('{"error": null, "rows": []}', False),
        ('{"payment_id": "P1", "status": "failed"}', False),
        ('["error.log", "app.log"]', False),
        ("error.log\napp.log", False),
        ("Terror in the Aisles (1984)", False),
        ("No errors found", False),
        ("404 rows were exported", False),
    ],
)
def test_a_failure_is_told_from_the_text(text, failed):
    assert reports_failure(result(text=text)) is failed
    assert reports_failure(result(text=text, error=True))


@pytest.mark.parametrize(
    ("one", "other"),
    [("$1,200.50", "1200.5"), ("#W123", "w123"), ("Refunded", "refunds"), ('"caf\\u00e9\\nbar"', "Café bar")],
)
def test_two_spellings_give_the_same_terms(one, other):
    assert extract_terms(one) == extract_terms(other) != frozenset()


@given(st.lists(st.sampled_from(["word " * 90, ". ", "\n", "\n\n", "}, {", "["]), max_size=40))
def test_passages_cover_their_block_exactly(pieces):
    text = "".join(pieces)
    assert "".join(text[start:end] for start, end in split_passages(result(text=text))) == text


@pytest.mark.parametrize(
    ("name", "effect"),
    [("get_refund", SideEffect.READS), ("mcp__crm__sendEmail", SideEffect.CHANGES), ("order_parts", SideEffect.CHANGES),
     ("order_status", SideEffect.READS), ("bash", SideEffect.UNKNOWN)],
)  # fmt: skip
def test_a_tools_effect_is_told_from_its_name(name, effect):
    assert guess_effect(name) is effect


def test_a_reply_is_traced_to_the_result_and_the_fields_that_it_used():
    messages = [user("Where are my parcels?")]
    for code, city in (("PK-88120", "Ghent"), ("PK-99341", "Turku")):
        messages += tool_turn("track", {}, {"parcel": {"code": code, "city": city}, "grams": 4100}, code)
    analysis = analysed([*messages, assistant("PK-88120 has reached Ghent.")])
    references = References(analysis.ledger)
    (use,) = references.drawn_on(3)
    assert (use.source.position, use.only_here) == (2, ("88120", "ghent"))
    assert [field.path for field in references.fields(2) if field.used] == [("parcel", "code"), ("parcel", "city")]
    assert find_last_uses(analysis.ledger, references, {2, 4}) == {2: 5}


def test_commitments_are_listed_and_missed_once_their_blocks_go():
    analysis = analysed(
        [
            system("You manage a calendar. Never delete events."),
            user("Hi"),
            assistant("Hello."),
            user("Move my meetings to Friday. Nothing may start before ten, so avoid early slots. I don't know why."),
            assistant("Shall I tell the guests?"),
            user("Yes."),
            *tool_turn("get_events", {}, "two events", "a"),
            *tool_turn("move_event", {"event_id": "E-4410"}, "moved", "b"),
            *tool_turn("move_event", {"event_id": "E-5520"}, "Error: locked", "c"),
            user("Is the room still free?"),
            assistant("It is."),
        ]
    )
    last = analysis.run.calls[-1]
    held = find_commitments(analysis.ledger, last.positions())
    assert [(item.duty, item.text[:18]) for item in held] == [
        ("rule", "Never delete event"),
        ("goal", "Move my meetings t"),
        ("constraint", "Nothing may start "),
        ("permission", "Yes. (asked: Shall"),
        ("completed action", "move_event(E-4410)"),
        ("open question", "Is the room still "),
    ]
    blocks, note = analysis.run.input(last), make_block(Kind.TEXT, Role.USER, "Done: moved E-4410.")
    assert not find_missing(held, analysis.ledger, blocks)
    gone = find_missing(held, analysis.ledger, [blocks[0], note, blocks[-1]])
    assert [item.duty for item in gone] == ["goal", "constraint", "permission"]


def test_a_forecast_needs_growth_and_starts_afresh_after_a_compaction():
    records = logged([message for n in range(7) for message in (user(prose(n, 3)), assistant("Yes."))])
    for line, size in zip(records, (1000, 2000, 3000, 500, 600, 700, 700), strict=True):
        line["response"]["usage"] = {"prompt_tokens": size}
    ledger = diagnosed(records, window=10_000).ledger
    ahead = [forecast_overflow(ledger, number) for number in (2, 3, 4, 6)]
    assert [item and (item.per_step, item.overflow_call) for item in ahead] == [None, (1000, 11), None, (100, 100)]
