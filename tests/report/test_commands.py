"""`report`, `check` and `analyse`, as a user types them."""

import json

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.demo import load_demo
from bloatscope.views.report.html import render_report
from ingest.errors import Refusal
from tests.support.app import bloatscope
from tests.support.findings import prose
from tests.support.logs import column, written
from tests.support.runs import analysed, assistant, tool, tool_turn, user

HOSTILE = '<img src="https://example.invalid/x"><script>document.title = 1</script>\x1b[2J[red]'


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def trace(name, tools=(), words=5, model="gpt-4.1"):
    messages = [user(prose(name, words)), assistant("Yes.")]
    return {
        "id": name,
        "model": model,
        "messages": messages,
        "tools": list(map(tool, tools)),
        "metadata": {"team": name},
    }


def hostile():
    turns = [tool_turn(HOSTILE, {"id": HOSTILE}, result, result[:1]) for result in (f"Error: {HOSTILE}", "fine")]
    return [user(HOSTILE), *turns[0], *turns[1], assistant("Done.")]


@pytest.fixture
def traces(tmp_path):
    return written(tmp_path / "t.jsonl", [trace("lean"), trace("idle", ["a", "b"]), trace("large", words=900)])


def test_a_run_that_has_only_an_id_is_headed_by_its_first_message(store, tmp_path):
    name = "7344a82b-effd-4734-a6ce-a5e3de8f3b30"
    log = written(tmp_path / "t.jsonl", [{"id": name, "messages": [user("Where is my lamp?"), assistant("Lost.")]}])
    command("load", log, "--db", store.path)
    report = json.loads(command("report", name, "--json", "--db", store.path).stdout)
    assert (report["name"], report["title"]) == (name, "Where is my lamp?")


def test_a_report_leads_with_the_incident_and_agrees_with_the_views(store):
    load_demo(store, only=["old-address"])
    text = command("report", "old-address").stdout
    assert "1. INCIDENT: The agent used an old shipping address" in text
    assert "invented demo data" in text
    assert "--trim drop-superseded" in text
    assert len(command("report", "old-address", "--all").stdout) > len(text)

    report = json.loads(command("report", "old-address", "--json").stdout)
    (row,) = store.rows("SELECT * FROM runs WHERE name = 'old-address'")
    for figure in ("input_tokens", "peak_tokens", "wasted_tokens", "cost_usd", "wasted_usd"):
        assert report[figure] == pytest.approx(row[figure])
    assert report["findings"][0]["evidence"][0]["marked"].startswith("14 Alder Road")
    assert "Nothing in this run's context" in command("report", "old-address-healthy").stdout


def test_a_report_tells_a_tool_that_other_runs_need_from_one_to_cut(store, tmp_path):
    idle = trace("idle", ["needed", "spare"])
    busy = idle | {"id": "busy", "messages": [user("Go."), *tool_turn("needed", {}, "ok"), assistant("Done.")]}
    command("load", written(tmp_path / "t.jsonl", [idle, busy]))
    text = " ".join(command("report", "idle", "--all").stdout.split())
    assert "Keep it, or load it on demand" in text and "so it can be cut" in text


def test_a_report_keeps_trace_text_from_steering_the_terminal(store, tmp_path):
    command("load", written(tmp_path / "t.jsonl", [{"id": "x", "messages": hostile()}]))
    for flags in ([], ["--json"]):
        output = command("report", "x", *flags).stdout
        assert "<img" in output
        assert "\x1b" not in output


def test_a_report_that_cannot_be_written_is_refused_in_words(store, traces, tmp_path):
    command("load", traces)
    done = bloatscope("report", "idle", "--html", tmp_path / "missing" / "r.html")
    assert (done.returncode, "cannot be written" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    with pytest.raises(Refusal, match="is the store"):
        command("report", "idle", "--html", store.path)
    assert command("report", "idle", "--html", tmp_path / "r.html", "--json").exit_code == 2
    assert command("report", "idle", "--html", tmp_path / "r.html").exit_code == 0
    assert "2 tool schemas are sent and not used" in (tmp_path / "r.html").read_text("utf-8")


def test_the_html_report_shows_trace_text_as_text_and_asks_for_nothing(page, tmp_path):
    path, requests = tmp_path / "r.html", []
    path.write_text(render_report(analysed(hostile(), id=HOSTILE)), "utf-8")
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("img, script").count() == 0
    assert '<img src="https://example.invalid/x">' in page.locator("pre").first.inner_text()
    assert page.locator(".bar").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize(
    ("budget", "name", "broken"),
    [
        (["--max-peak-tokens", "1,000"], "large", "peak-tokens"),
        (["--max-window-share", "0.1%"], "large", "window-share"),
        (["--max-waste-share", "0.2"], "idle", "waste-share"),
        (["--forbid", "stale-use, Unused_Tool"], "idle", "unused-tool"),
    ],
)
def test_check_says_which_run_broke_which_budget(store, traces, budget, name, broken):
    done = command("check", traces, *budget, "--json")
    assert done.exit_code == 1
    assert [(breach["name"], breach["budget"]) for breach in json.loads(done.stdout)["breaches"]] == [(name, broken)]
    assert not store.path.exists()


def test_check_works_on_stored_runs_and_leaves_out_the_demo(store, traces):
    command("load", traces)
    load_demo(store, only=["old-address"])
    assert command("check", "--forbid", "stale-use").exit_code == 0
    assert command("check", "--forbid", "stale-use", "--run", "old-address").exit_code == 1
    assert command("check", "--max-peak-tokens", "1k", "--where", "team=lean").exit_code == 0
    done = command("check", "--max-peak-tokens", "1k")
    assert (done.exit_code, done.stdout.split()[:2]) == (1, ["FAIL", "large"])
    assert "1 of 3 runs broke a budget" in done.stderr


def test_check_does_not_pass_what_it_could_not_measure(store, tmp_path):
    with pytest.raises(Refusal, match="no runs"):
        command("check", "--max-peak-tokens", "5")
    path = written(tmp_path / "t.jsonl", [trace("own", model="home-made")])
    done = command("check", path, "--max-window-share", "70%")
    assert (done.exit_code, "unknown" in done.stdout) == (1, True)
    assert command("check", path, "--max-window-share", "70%", "--window", 8000).exit_code == 0
    path.write_bytes(path.read_bytes() + b'{"messages": 5}\n')
    assert command("check", path, "--max-peak-tokens", "9k").exit_code == 1


@pytest.mark.parametrize(
    "words",
    [
        "check",
        "check --forbid bloat",
        "check --max-waste-share 30",
        "check --max-waste-share nan",
        "check --max-peak-tokens many",
        "check --max-peak-tokens 5 --model x",
        "analyse --set nothing=1",
        "analyse --set window_share=7",
        "analyse some-run --defaults",
    ],
)
def test_wrong_usage_exits_with_2(store, words):
    assert command(*words.split()).exit_code == 2


def test_analyse_applies_and_keeps_new_thresholds_without_the_files(store, tmp_path):
    path = written(tmp_path / "t.jsonl", [trace("large", words=900, model="gpt-4")])
    command("load", path)
    path.unlink()
    assert "1 changed" in command("analyse", "--set", "window-share=20%").stderr
    assert column(store, "SELECT kind FROM findings") == ["window-pressure"]
    assert command("analyse", "--list").stdout.splitlines()[1].split()[:3] == ["window_share", "0.2", "0.7"]
    assert "0 changed" in command("analyse", "large").stderr
    command("analyse", "--defaults")
    assert not column(store, "SELECT kind FROM findings")
