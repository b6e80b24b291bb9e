"""Options stay with their runs, masks and deletes reach everything, and analyses are never left old."""

import json
import multiprocessing
import os
import stat
import tempfile

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import bloatscope
from bloatscope.analysis import pipeline, settings
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.analysis.settings import Settings
from bloatscope.cli import app
from bloatscope.loading import analysing, loader, planning
from bloatscope.loading.dismissals import dismiss
from bloatscope.loading.editing import apply_options, remove_tags
from bloatscope.loading.inbox import Inbox
from bloatscope.loading.loader import load
from bloatscope.loading.sources import gather_files
from bloatscope.loading.upkeep import Upkeep
from bloatscope.store import Store, reads, states, user
from bloatscope.store.writes import delete_runs
from bloatscope.tokens.prices import PriceOverride
from ingest.files import TraceFile
from ingest.options import Options, read_tools_file
from ingest.scratch import open_scratch
from tests.support.logs import chat, column, exchanges, on_disk, otlp_batch, otlp_span, said, table, written
from tests.support.runs import jsonl, tool
from tests.support.stories import cancellation

KEY = "sk-proj-" + "Zq81LmNoPqRsTuVwXy7654321AbC"
TOOLS = "SELECT name, list(tool ORDER BY tool) FROM runs JOIN tools USING (run_id) GROUP BY name ORDER BY name"


def tools(*names):
    return read_tools_file(TraceFile.of("tools.json", jsonl([tool(name) for name in names])))


def leaky(turns=1, name="r"):
    return {"id": name, "messages": [*said(f"My key is {KEY}, I am Jo Marsh", "Noted."), *chat(turns, name)]}


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.mark.parametrize("pattern", [r"Jo \w+", "Jo Marsh", r"\bJo Marsh\b|Al Finch"])
@pytest.mark.parametrize("name", ["a.jsonl", "copy.jsonl"])
def test_a_plain_reload_of_a_grown_file_keeps_every_option(store, load_as, pattern, name):
    load_as("a.jsonl", [leaky()], tools=tools("idle"), model="gpt-4o", tags={"v": "1"}, redact_patterns=(pattern,))
    load_as(name, [leaky(3)])
    assert table(store, "SELECT calls, model, tags FROM runs") == [(4, "gpt-4o", {"v": "1"})]
    assert column(store, "SELECT min(tools_tokens) > 0 FROM calls") == [True]
    assert not on_disk(store, KEY) and not on_disk(store, "Marsh")


def test_new_runs_in_a_folder_get_the_options_that_it_was_loaded_with(store, tmp_path):
    written(tmp_path / "logs" / "a.jsonl", [leaky()])
    load(store, [tmp_path / "logs"], Options(tools("idle"), redact_patterns=("Jo Marsh",)))
    written(tmp_path / "logs" / "deep" / "b.jsonl", [leaky(name="s")])
    (notice,) = load(store, [tmp_path / "logs"]).problems
    assert notice.cause == "keeps its tools and its masks from an earlier load"
    assert table(store, TOOLS) == [("r", ["idle"]), ("s", ["idle"])] and not on_disk(store, "Marsh")
    delete_runs(store, reads.read_revisions(store))
    assert not load(store, [tmp_path / "logs"]).problems and on_disk(store, "Marsh")


def test_later_options_replace_earlier_ones(store, load_as):
    load_as("a.jsonl", [leaky()], tools=tools("idle"), model="gpt-4o", tags={"v": "1"})
    load_as("a.jsonl", [leaky()], tools=tools("busy"), model="gpt-5", tags={"v": "2"})
    assert table(store, "SELECT model, tags FROM runs") == [("gpt-5", {"v": "2"})]
    assert table(store, TOOLS) == [("r", ["busy"])] and not on_disk(store, "idle")


def test_a_tools_file_is_given_to_stored_runs_and_outlasts_their_reload(store, load_as, tmp_path):
    records = [leaky(), leaky(name="s"), cancellation()]
    load_as("a.jsonl", records, tools=tools("idle"))
    (path := tmp_path / "tools.json").write_text(json.dumps([tool("busy")]))
    assert "Changed 1 of 1" in command("load", "--tools", path, "--run", "r").stderr
    load_as("a.jsonl", records)
    assert table(store, TOOLS)[1:] == [("r", ["busy"]), ("s", ["idle"])]
    assert "Changed 1 of 3" in command("load", "--tools", path).stderr


def test_a_removed_tag_stays_removed_wherever_it_came_from(store, load_as):
    records = [leaky() | {"metadata": {"logged": "x", "kept": "x"}}]
    run_ids = load_as("a.jsonl", records, tags={"given": "x"}).runs
    user.set_labels(store, dict.fromkeys(run_ids, user.Label(tags={"labelled": "x"})))
    remove_tags(store, run_ids, ["logged", "given", "labelled"])
    load_as("a.jsonl", records)
    assert column(store, "SELECT tags FROM runs") == [{"kept": "x"}]


def add_notes(store, run_id):
    user.save(store, "replay", "1", {"answers": [{"text": f"Using {KEY}", "tokens": 12}]}, run_id)
    user.save(store, user.DISMISSAL, "1", {"key": "key", "old": KEY, "new": "other"}, run_id)
    user.set_labels(store, {run_id: user.Label(tags={"auth": KEY})})


def test_a_mask_reaches_earlier_calls_and_all_that_the_user_added(store, load_as):
    (run_id,) = load_as("a.jsonl", exchanges(said(f"My key is {KEY}", "Noted."), run_id="r")).runs
    add_notes(store, run_id)
    load_as("b.jsonl", exchanges(chat(1), 1_790_000_000, run_id="r"), redact=True)
    assert column(store, "SELECT calls FROM runs") == [2] and not on_disk(store, KEY)
    assert user.list_saved(store, "replay")[0].body["answers"][0]["tokens"] == 12


@pytest.mark.parametrize("erase", [lambda s, ids: apply_options(s, ids, Options(redact=True)), delete_runs])
def test_a_mask_or_a_delete_reaches_raw_live_spans(store, erase):
    inbox = Inbox(store, Options())
    inbox.accept(otlp_batch([otlp_span(1, 1, 0, text=f"My key is {KEY}")]))
    inbox.catch_up()
    erase(store, list(reads.read_revisions(store)))
    assert not on_disk(store, KEY)
    if erase is not delete_runs:
        inbox.accept(otlp_batch([otlp_span(1, 2, 5, text=f"Again: {KEY}")]))
        inbox.catch_up()
        assert column(store, "SELECT calls FROM runs") == [2] and not on_disk(store, KEY)


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_an_interrupted_delete_is_finished_by_the_next_use(store, load_as, monkeypatch):
    run_ids = load_as("a.jsonl", exchanges(chat(1), run_id=KEY)).runs
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "_rewrite", interrupt)
        delete_runs(store, run_ids)
    assert KEY.encode() in store.path.read_bytes()
    assert Store(store.path).rows("FROM runs") == [] and KEY.encode() not in store.path.read_bytes()


def test_an_interrupted_mask_is_finished_by_the_next_command(store, load_as, monkeypatch):
    add_notes(store, *load_as("a.jsonl", [leaky()]).runs)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loader, "refresh_runs", interrupt)
        load_as("a.jsonl", [], redact=True)
    assert on_disk(store, KEY)
    assert command("sql", "SELECT 1").exit_code == 0 and not on_disk(store, KEY)


@pytest.mark.parametrize("step_bytes", [200, planning.STEP_BYTES])
def test_a_clusters_workers_are_sent_no_secret(tmp_path, monkeypatch, step_bytes):
    monkeypatch.setattr(planning, "STEP_BYTES", step_bytes)
    records = [line for n in range(9) for line in exchanges(leaky()["messages"], run_id=f"r{n}")]
    (source,) = gather_files(
        [written(tmp_path / "a.jsonl", records)], lambda _: Options(redact_patterns=("Marsh",)), tmp_path
    )
    source.weight = 5000
    items = [
        item for step in planning.Planner(tmp_path, 2, masks_here=True).plan_steps([source]) for item in step.items
    ]
    assert sum(len(item.pieces) for item in items) == 9
    assert not any(item.file.head or KEY in repr(item) or "Marsh" in repr(item) for item in items)
    assert not any("Marsh" in block.text for item in items for piece in item.pieces for block in piece.run.blocks)


def die_with_scratch():
    with open_scratch() as folder:
        (folder / "lines").write_text(KEY)
        os._exit(1)


def test_what_a_killed_load_left_is_swept_and_a_running_one_is_not(load_as, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    (own := temporary / "bloatscope-checkout").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    with open_scratch() as running:
        (process := multiprocessing.get_context("fork").Process(target=die_with_scratch)).start()
        process.join()
        assert len(list(temporary.iterdir())) == 3
        load_as("a.jsonl", [leaky()])
        assert set(temporary.iterdir()) == {running, own}


def test_the_store_its_side_files_and_its_new_folders_are_private(tmp_path):
    old = os.umask(0o022)
    try:
        store = Store(str(tmp_path / "new" / "deep" / "store.duckdb"))
        with store.writing():
            user.save(store, "note", "1", "x")
            during = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
        store.order_rewrite()
    finally:
        os.umask(old)
    assert "store.duckdb.wal" in during and set(during.values()) == {0o600, 0o700}
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o600


@pytest.mark.parametrize("catch_up", [lambda _: command("sql", "SELECT 1"), lambda store: Upkeep(store).catch_up()])
def test_settings_that_were_saved_but_not_applied_are_applied_unasked(store, load_as, catch_up):
    load_as("a.jsonl", [cancellation()])
    pressure = "SELECT count(*) FROM findings WHERE kind = 'window-pressure'"
    user.save_settings(store, Settings(Thresholds(window_share=0.01), {"gpt-4.1": PriceOverride(window=5000)}))
    run_id = reads.find_run(store, "cancellation")
    assert "window-pressure" in {finding.kind for finding in reads.read_analysis(store, run_id).findings}
    assert column(store, pressure) == [0]
    catch_up(store)
    assert column(store, pressure) == [1] and not states.list_due(store, language=True)


def test_new_detectors_are_applied_unasked_and_keep_the_dismissals(store, load_as, monkeypatch):
    record = cancellation()
    (run_id,) = load_as("a.jsonl", [record]).runs
    dismiss(store, run_id, (wrong := reads.read_analysis(store, run_id).facts[0]))
    respelt = replace(wrong, id="new", key="B-1001: state", old=f"status {wrong.old}")
    other = replace(wrong, id="other", key=wrong.key.replace("1001", "2002"))
    monkeypatch.setattr(pipeline, "find_facts", lambda *_, **__: [other, respelt])
    monkeypatch.setattr(settings, "_digest_detectors", lambda: "a later release")
    assert "Bringing 1 stored run up to date" in command("sql", "SELECT 1").stderr
    assert column(store, "SELECT key FROM facts") == [other.key]


@pytest.mark.parametrize("finish", [["analyse"], ["check", "--max-peak-tokens", "9999"], ["report", "r"]])
def test_a_quick_load_leaves_the_language_pass_for_later(store, tmp_path, finish):
    turns = said("Ship it to 12 Mill Lane.", "Will do.", "Actually, ship it to 7 Park Road instead.", "Done.")
    assert command("load", "--quick", written(tmp_path / "a.jsonl", [{"id": "r", "messages": turns}])).exit_code == 0
    state = "SELECT language_pass, (SELECT count(*) FROM facts) FROM runs"
    assert command("sql", "SELECT 1").exit_code == 0 and table(store, state) == [(False, 0)]
    assert command(*finish).exit_code == 0 and table(store, state) == [(True, 1)]


def test_a_run_that_cannot_be_analysed_again_says_so_and_fails_a_check(store, load_as, monkeypatch):
    load_as("a.jsonl", [cancellation()])
    monkeypatch.setattr(settings, "_digest_detectors", lambda: "a later release")
    monkeypatch.setattr(analysing, "analyse", lambda *_, **__: 1 / 0)
    with pytest.raises(bloatscope.BudgetError, match="partial-analysis: Its figures are old"):
        bloatscope.check(store, max_peak_tokens=10**6)
