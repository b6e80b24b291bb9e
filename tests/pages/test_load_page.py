from bloatscope.store import listing
from tests.support.app import page_test
from tests.support.pages import labelled, text_of
from tests.support.runs import jsonl
from tests.support.stories import chat


def submitted(typed):
    page = page_test("load")
    for label, text in typed.items():
        labelled(page.text_input, label).input(text)
    return text_of(labelled(page.button, "Load").click().run())


def test_a_path_loads_with_its_options_and_a_bad_line_is_named(store, tmp_path):
    path = tmp_path / "my log.jsonl"
    path.write_bytes(jsonl([chat("a", model=None)]) + b"{oops}\n" + jsonl([chat("b", model=None)]))
    shown = submitted({"Or a file": f'"{path}"', "Model": "gpt-4o", "Tags": "team = web, version=2"})
    assert "Read 2 runs: 2 added" in shown
    assert "my log.jsonl, line 2" in shown
    run = listing.read_summary(store, listing.find_first_run(store))
    assert (run["model"], run["tags"]) == ("gpt-4o", {"team": "web", "version": "2"})


def test_mistakes_are_explained_and_store_nothing(store, tmp_path):
    assert "Choose a file to load first" in submitted({})
    assert "missing.jsonl" in submitted({"Or a file": str(tmp_path / "missing.jsonl")})
    assert "~.claude" in submitted({"Or a file": "~.claude"})
    assert "needs a name and a value" in submitted({"Or a file": str(tmp_path), "Tags": "urgent"})
    assert listing.count_runs(store) == (0, 0)


def test_remote_visitors_cannot_name_a_path(store, monkeypatch):
    monkeypatch.setenv("BLOATSCOPE_TOKEN", "a-token")
    labels = [field.label for field in page_test("load").text_input]
    assert "Model" in labels
    assert not any("on this machine" in label for label in labels)
