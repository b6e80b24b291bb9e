import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.views.inspector.blocks import CallBlocks
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.outline import build_outline
from ingest.builder import RunBuilder
from ingest.model import Call, Kind, Role, Run, Usage, make_block
from tests.support.runs import analysed, assistant, read, shared, tool_turn, user


def said(text, role=Role.USER):
    return make_block(Kind.TEXT, role, text)


def summarise(guide, thread="main"):
    return [(line.call, line.label, line.text) for line in build_outline(guide, thread)]


@pytest.fixture(scope="module")
def session():
    """Two calls, a sub-agent's two, a long pause, a compaction and a failed call."""
    builder = RunBuilder()

    def call(thread, minute, sent, reply, tokens, **fields):
        builder.extend(thread, [said(sent)])
        made = Call(thread=thread, model="gpt-4.1", started_at=1e9 + 60 * minute, usage=Usage(input=tokens), **fields)
        builder.call(made, [said(reply, Role.ASSISTANT)] if reply else [])

    call("main", 0, "<task>Fix the build</task>", "Looking.", 5000)
    call("main", 1, "Use a helper", "Asking one.", 6000)
    call("helper", 5, "Find the flag", "Which flag?", 100)
    call("helper", 9, "The linker's", "It is -lm.", 200)
    builder.reset("main", [])
    call("main", 49, "Summary of the conversation: the flag is -lm.", "Done.", 900)
    call("main", 50, "Thanks", None, 950, error="Overloaded")
    return Guide(analyse(builder.build(Run(id="s", name="s", format="test"))))


def test_each_step_has_its_turn_or_its_tool_with_what_was_asked():
    talk = [
        user("Open it."),
        *tool_turn("editor", {"limit": 10, "command": "view", "path": "/src/forms.py"}, "import os", "c1"),
        *tool_turn("search", {"count": 10, "text": "how to open"}, "Error: no network", "c2"),
        assistant("I could not."),
    ]
    guide = Guide(analysed(talk))
    lines = build_outline(guide, "main")
    assert [(line.call, line.kind, line.label, line.text) for line in lines] == [
        (1, "user", "User", "Open it."),
        (2, "tool", "editor", "view forms.py"),
        (3, "error", "search", "how to open"),
        (3, "reply", "Assistant", "I could not."),
    ]
    assert [int(line.size) for line in lines] == [guide.ledger.tokens[line.at] for line in lines]


def test_sub_agents_pauses_compactions_incidents_and_failures_have_lines(session):
    assert summarise(session) == [
        (1, "User", "Fix the build"),
        (2, "User", "Use a helper"),
        (3, "helper", "Sub-agent, 2 calls"),
        (5, "40 minutes later", ""),
        (5, "Compacted", ""),
        (5, "Lost history", ""),
        (6, "User", "Thanks"),
        (6, "The call failed", "Overloaded"),
    ]


def test_only_the_sub_agent_that_is_being_read_is_unfolded(session):
    nested = [(line.call, line.text) for line in build_outline(session, "helper") if line.nested]
    assert nested == [(3, "Find the flag"), (4, "The linker's"), (4, "It is -lm.")]


def test_a_call_opens_at_what_is_new_and_a_thread_at_its_start(session):
    def opens_at(number):
        blocks = CallBlocks(session, number)
        start = blocks.find_start(blocks.list_positions())
        return start and session.run.blocks[start].text

    assert [opens_at(number) for number in (2, 3, 6)] == ["Looking.", None, "Done."]


def test_a_compaction_shows_its_summary_before_what_went(session):
    blocks = CallBlocks(session, 5)
    rows = blocks.rows(blocks.list_changes())
    assert [(row.label, row.age) for row in rows[:2]] == [("Summary of earlier turns", "new"), ("User", "dropped")]


def test_a_turn_that_no_call_sent_is_shown_after_the_last_reply():
    guide = Guide(analysed([user("Hello"), assistant("Hi"), user("More"), assistant("Yes"), user("Goodbye")]))
    blocks = CallBlocks(guide, guide.find_first_call(4), focus=4)
    rows = blocks.rows(blocks.list_reply())
    assert [(row.text[0].text, row.age) for row in rows] == [("Yes", ""), ("Goodbye", "never sent")]


def test_in_a_real_session_cleared_results_are_neither_news_nor_cacheable():
    (run,), _ = read(shared("corpus/claude-code/microcompaction-long.jsonl.gz"))
    guide = Guide(analyse(run, language=False))
    assert [label for call, label, _ in summarise(guide) if call == 45] == ["9 blocks cut", "Grep"]
    assert all(tokens <= guide.ledger.count(number).input for number, tokens in guide.cacheable.items())
    assert guide.cacheable[46] == pytest.approx(run.call(46).usage.cached, rel=0.01)
