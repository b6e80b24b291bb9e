import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.facts import Case, read_cases
from bloatscope.analysis.facts import find_facts, list_unread
from bloatscope.analysis.facts.language.model import load_model
from bloatscope.analysis.facts.language.passages import cut_passages
from bloatscope.analysis.facts.thread import LONGEST_MESSAGE
from bloatscope.tokens.ledger import Ledger
from tests.support.facts import changes, found, marked
from tests.support.runs import ROOT, analysed, assistant, system, tool_call, tool_turn, user

CASES = read_cases(ROOT / "benchmarks" / "fact_cases" / "tuning.txt")


@pytest.mark.parametrize(
    ("first", "change", "addition", "old", "new"),
    [
        ("Meet me on Monday.", "No, make that Friday instead.", "And on Friday as well.", "Monday", "Friday"),
        (
            "Der Termin ist am Montag.",
            "Nein, doch lieber am Freitag.",
            "Und am Freitag noch einer.",
            "Montag",
            "Freitag",
        ),
        ("Envíalo a Sevilla.", "Perdón, mejor envíalo a Bilbao.", "Envía otro también a Bilbao.", "Sevilla", "Bilbao"),
        ("会议在上海开。", "改一下，会议改到北京开。", "另外还有一个会议在北京开。", "上海", "北京"),  # noqa: RUF001
    ],
    ids=["English", "German", "Spanish", "Chinese"],
)
def test_a_change_is_told_from_an_addition(first, change, addition, old, new):
    assert [fact[1:] for fact in changes(user(first), assistant("OK."), user(change))] == [(old, new)]
    assert changes(user(first), assistant("OK."), user(addition)) == []


MEMORIES = [
    "- Delivery address is 3 Tarn Road (saved 2025-01-04)",
    "- Likes oat milk (saved 2025-06-01)",
    "- Moved house; delivery address is now 71 Beck Street (saved 2026-02-10)",
]


@pytest.mark.parametrize("memories", [MEMORIES, MEMORIES[::-1]], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("in_a_result", [False, True])
def test_memories_that_arrive_together_are_ordered_by_their_dates(memories, in_a_result):
    text, asked = "\n".join(memories), user("Send me some compost.")
    opening = [asked, *tool_turn("recall", {"about": "user"}, text)] if in_a_result else [system(text), asked]
    (fact,) = found(*opening, tool_call("order", {"address": "3 Tarn Road"})).facts
    assert (fact.old, fact.new, len(fact.stale_uses)) == ("3 Tarn Road", "71 Beck Street", 1)


def test_an_old_address_is_marked_in_results_but_not_where_it_is_the_billing_address():
    customer = {"customer_id": "C7", "address": "12 Mill Lane, Leeds", "billing_address": "12 Mill Lane, Leeds"}
    analysis = found(
        *tool_turn("get_customer", {"customer_id": "C7"}, customer),
        assistant("Your order is going to 12 Mill Lane, Leeds."),
        user("I have moved. My new address is 8 Canal Wharf, York."),
    )
    (fact,) = analysis.facts
    in_result = fact.old_marks[0]
    assert marked(analysis, fact.old_marks) == ["12 Mill Lane, Leeds"] * 2
    assert analysis.run.blocks[in_result.position].text[: in_result.start].endswith('"address": "')


def test_separate_searches_are_not_one_changing_fact():
    assert not changes(
        user("Why does the report name the Falcon driver?"),
        *tool_turn("Grep", {"pattern": "Falcon"}, "report.go"),
        assistant("The first driver that is detected wins."),
        user("Now check the places that use `PickDriver()`, and see if we need to change something."),
        *tool_turn("Grep", {"pattern": "PickDriver"}, "debug.go"),
    )


@settings(max_examples=20)
@given(st.lists(st.sampled_from(CASES), min_size=1, max_size=3))
def test_nothing_after_known_at_helps_to_decide_a_fact(cases):
    messages = [message for case in cases for message in case.messages] + [user("Thanks."), assistant("Done.")]
    analysis = analysed(messages)
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    cuts = [analysed([*messages[:at], assistant("Done.")]) for at in replies if at]
    for fact in analysis.facts:
        cut = next((cut for cut in reversed(cuts) if len(cut.run.calls) == fact.known_at), None)
        assert cut is None or (fact.old, fact.new) in [(known.old, known.new) for known in cut.facts]


def test_facts_do_not_depend_on_what_was_analysed_before():
    ledgers = [Ledger(case.read_run()) for case in CASES[:20]]
    first = [find_facts(ledger) for ledger in ledgers]
    load_model.cache_clear()
    assert any(first)
    assert [find_facts(ledger) for ledger in ledgers[::-1]] == first[::-1]


@given(st.text(st.sampled_from("aZ9 .-:*`|\n\u0301\u200b会İ\u0661²½Ⅷ😀"), max_size=700) | st.text())
def test_any_text_can_be_read(text):
    analysis = found(
        system(text), user(f"Room 4. {text}"), assistant(text or "OK."), user(f"{text} Mid-March, room 9.")
    )
    assert all(marked(analysis, fact.old_marks) for fact in analysis.facts)
    assert all(text.startswith(passage, start) for start, passage in cut_passages(text))


def test_a_message_too_long_to_read_whole_is_reported():
    def unread(size):
        case = Case("long", [user("```" + " x" * (size // 2)), assistant("OK.")])
        return list_unread(Ledger(case.read_run()))

    assert (len(unread(LONGEST_MESSAGE + 2)), unread(LONGEST_MESSAGE // 2)) == (1, [])


def test_the_model_is_loaded_only_for_the_language_pass_and_needs_no_torch():
    script = """
import sys
from benchmarks.facts import Case, Ledger, find_facts
ledger = Ledger(Case("a", [{"role": "user", "content": "At 3pm."}, {"role": "assistant", "content": "OK."}]).read_run())
find_facts(ledger, language=False)
assert "onnxruntime" not in sys.modules
find_facts(ledger)
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
