import re
import subprocess
import sys

import pytest

import bloatscope
from bloatscope.loading.loader import load
from tests.support.logs import chat, column, request_log, table, written
from tests.support.runs import ROOT, tool, user
from tests.support.stories import cancellation

PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("source", "calls"),
    [
        (chat(2), [2]),
        ([*chat(2), user("And now?")], [3]),
        ([user("Hi")], [1]),
        ({"model": "gpt-4.1", "messages": [*chat(2), user("And now?")]}, [1]),
        ({"model": "gpt-5", "input": "Hi"}, [1]),
        ({"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}, [1]),
        ({"model": "claude-sonnet-4-5", "system": "Be brief.", "max_tokens": 9, "messages": [user("Hi")]}, [1]),
        (cancellation(), [5]),
        ([cancellation("a"), cancellation("b")], [5, 5]),
        (request_log("a") + request_log("b", 1), [6, 2]),
    ],
)
def test_every_kind_of_source_is_read(source, calls):
    assert [len(found.calls) for found in bloatscope.analyse(source)] == calls
    bloatscope.check(source, max_peak_tokens=5000)


def test_messages_may_be_an_sdks_objects_and_come_from_a_generator():
    from openai.types.chat import ChatCompletionMessage

    (run,) = bloatscope.read(iter([user("Hi"), ChatCompletionMessage(role="assistant", content="Hello")]))
    assert [block.text for block in run.output(run.calls[0])] == ["Hello"]


def test_files_are_joined_and_counted_as_a_load_would(store, tmp_path):
    log = request_log("a")
    paths = [written(tmp_path / "logs" / name, part) for name, part in (("1.jsonl", log[3:]), ("2.jsonl", log[:4]))]
    load(store, paths)
    for source in (str(tmp_path / "logs"), paths, bloatscope.read(paths), bloatscope.Store(str(store.path))):
        frame = bloatscope.analyse(source)[0].calls.to_frame()
        assert frame.input_tokens.tolist() == column(store, "SELECT input_tokens FROM calls ORDER BY call")
        assert frame.cost_usd.sum() == pytest.approx(*column(store, "SELECT cost_usd FROM runs"))


def test_options_fill_in_what_the_source_leaves_out():
    (found,) = bloatscope.analyse(chat(2), tools=[tool("idle")], model="gpt-4.1")
    assert [finding.subject for finding in found.findings if finding.kind == "unused-tool"] == ["idle"]
    assert found.cost_usd > 0


def test_a_broken_budget_is_an_assertion_error_that_names_the_run():
    with pytest.raises(AssertionError, match=r"cancellation: peak-tokens: Call 5 sends") as caught:
        bloatscope.check(cancellation(), max_peak_tokens=10, forbid=["unused-tool"])
    assert [breach.budget for breach in caught.value.breaches] == ["peak-tokens", "unused-tool"]


@pytest.mark.parametrize(
    ("source", "budgets", "cause"),
    [
        ("nowhere.jsonl", {"max_peak_tokens": 9}, "nowhere.jsonl.*No such file"),
        ([], {"max_peak_tokens": 9}, "empty"),
        ([cancellation(), {"messages": 3}], {"max_peak_tokens": 9999}, "line 2"),
        ([object()], {"max_peak_tokens": 9}, "neither JSON"),
        (chat(1), {}, "Give a budget"),
        (chat(1), {"forbid": ["stale"]}, "no finding called 'stale'"),
        (chat(1), {"max_window_share": 70}, "between 0 and 1"),
    ],
)
def test_a_check_that_cannot_be_made_is_refused_and_never_passes(source, budgets, cause):
    with pytest.raises(bloatscope.Refusal, match=cause):
        bloatscope.check(source, **budgets)


def test_results_print_as_short_tables_in_which_trace_text_stays_text():
    found = bloatscope.analyse([cancellation("<script>\x1b[2J")] * 40)
    for shown in (found, found[0], bloatscope.read(cancellation("<script>\x1b[2J"))):
        assert "<script>" not in shown._repr_html_() and "&lt;script&gt;" in shown._repr_html_()
        assert "\x1b" not in repr(shown) and len(repr(shown).splitlines()) < 35
    assert len(found.to_frame()) == 40 and found[0].facts.to_frame().new.tolist() == ["cancelled"]


def test_the_blocks_view_reaches_the_text(store, load_as):
    load_as("a.jsonl", [cancellation()])
    query = "SELECT position, source, role, first_call, last_call, tokens > 0 FROM blocks WHERE text LIKE 'Thanks%'"
    assert table(store, query) == [(12, "history", "user", 5, 5, True)]
    assert bloatscope.Store(store.path).sql("SELECT max(position) AS last FROM blocks")["last"][0] == 13


def test_importing_the_package_imports_none_of_it():
    code = "import sys, bloatscope; print([name for name in sys.modules if name.startswith(('bloatscope.', 'ingest'))])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT).stdout == "[]\n"


def test_the_examples_in_the_manual_run(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load(store, [written(tmp_path / "traces" / "a.jsonl", [cancellation()])])
    examples, names = PYTHON_BLOCK.findall((ROOT / "docs" / "python.md").read_text()), {}
    for example in examples:
        exec(example, names)
    assert len(examples) >= 5
    assert len(str(names["smaller"])) < len(str(names["request"])) and len(names["largest"]) == 5
