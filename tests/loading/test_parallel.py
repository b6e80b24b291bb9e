"""However a load is cut up and wherever it runs, it gives the store that a plain one gives."""

import gzip
import json
import sys
import tarfile
import threading

import pytest

from bloatscope.loading import planning, pools, upkeep
from bloatscope.loading.loader import load
from bloatscope.loading.refreshing import reanalyse
from bloatscope.loading.sources import weigh_file
from bloatscope.store import Store, states
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.shards import cut_shards
from ingest.splitters import ByRunId, ByTrace
from tests.support.app import free_port, served
from tests.support.logs import contents, interleaved, otlp_batch, otlp_span, request_log, transcript, written
from tests.support.runs import jsonl


def batches():
    """Eight traces and a session of two, mixed in every batch; one call is recorded twice, far apart."""
    spans = [
        otlp_span(trace, number, 40 * number + 2 * trace, session="chat" if trace in (2, 9) else None)
        for number in (1, 2, 3)
        for trace in range(1, 11)
    ]
    spans[4]["attributes"].append({"key": "half", "value": {"stringValue": "\ud83d"}})
    twin = otlp_span(99, 1, 42, text="Question 1 of trace 1")
    return [*(otlp_batch(spans[at : at + 4]) for at in range(0, 30, 4)), otlp_batch([twin], "framework")]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    nameless = [{**line, "run_id": None} for name in "xyz" for line in request_log(name)]
    lines = jsonl([*interleaved(12), *nameless]).splitlines(keepends=True)
    lines[5:5] = [b"\n", b"not json\n", b'{"run_id": "run-3", "request": 7}\n']
    lines.append(json.dumps(request_log("odd", 1, metadata={"n": float("nan")})[0]).encode() + b"\r\n")
    (folder / "mixed.jsonl").write_bytes(b"\xef\xbb\xbf" + b"".join(lines) + b'{"run_id": "run-1", "requ')
    (folder / "packed.jsonl.gz").write_bytes(gzip.compress(jsonl(interleaved(12, prefix="packed"))))
    (folder / "array.json").write_text(json.dumps(interleaved(4, prefix="array"), indent=1))
    written(folder / "transcripts.jsonl", [transcript(str(number % 30), 3) for number in range(40)])
    written(folder / "spans.jsonl", batches())
    rotated = interleaved(6, prefix="rotated")
    written(folder / "day-1.jsonl", rotated[:17])
    with tarfile.open(folder / "day-2.tar.gz", "w:gz") as archive:
        archive.add(written(tmp_path_factory.mktemp("later") / "day-2.jsonl", rotated[17:]), "day-2.jsonl")
    return folder


@pytest.fixture(scope="module")
def plain(logs, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("plain") / "store.duckdb")
    report = load(store, [logs], workers=1)
    assert len(report.runs) == 12 + 3 + 1 + 12 + 4 + 40 + 6 + 9
    assert [problem.line for problem in report.problems] == [7, 8, 95]
    return report, contents(store)


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(planning, "STEP_BYTES", 1000)
    monkeypatch.setattr(planning, "_STEP_BLOCKS", 50)


@pytest.mark.parametrize("workers", [1, 2])
def test_shards_and_workers(store, logs, plain, small_steps, workers):
    assert (load(store, [logs], workers=workers), contents(store)) == plain


def test_workers_started_from_a_thread_as_the_app_does(store, logs, plain, small_steps):
    thread = threading.Thread(target=load, args=(store, [logs]), kwargs={"workers": 2})
    thread.start()
    thread.join()
    assert contents(store) == plain[1]


def test_the_app_finishes_a_quick_load_on_workers(store, logs, plain, monkeypatch):
    load(store, [logs], workers=1, quick=True)
    assert states.count_due(store) == len(plain[0].runs)
    started = []
    monkeypatch.setattr(upkeep, "_CALLS_AT_ONCE", 50)
    monkeypatch.setattr(upkeep, "start_pool", lambda *_, **__: started.append(pools.LocalPool(2, 0)) or started[-1])
    thread = threading.Thread(target=upkeep.Upkeep(store).catch_up)
    thread.start()
    thread.join()
    assert (len(started), states.count_due(store), contents(store)) == (1, 0, plain[1])


def test_a_run_too_large_for_one_worker_is_read_in_order(store, logs, plain, small_steps, monkeypatch):
    monkeypatch.setattr(planning, "_MOST_STEPS_IN_ONE", 1)
    assert (load(store, [logs], workers=1), contents(store)) == plain


def test_a_shard_holds_whole_runs():
    parts = list(cut_shards(TraceFile.of("log", jsonl(interleaved(10))), ByRunId(), 15_000))
    run_ids = [[record.value["run_id"] for record in part.detached().records()] for part in parts]
    assert len(parts) > 2 and sum(map(len, run_ids)) == 60
    assert all(part.count(run_id) == 6 for part in run_ids for run_id in part)


def test_a_shard_holds_whole_traces_and_sessions():
    parts = list(cut_shards(TraceFile.of("log", jsonl(batches())), ByTrace(), 1))
    scopes = [[record.value["resourceSpans"][0]["scopeSpans"][0] for record in part.records()] for part in parts]
    traces = [sorted(int(span["traceId"], 16) for scope in part for span in scope["spans"]) for part in scopes]
    assert traces[:3] == [[1, 1, 1, 99], [2, 2, 2, 9, 9, 9], [3, 3, 3]] and sum(map(len, traces)) == 31


def _end_abruptly(*_):
    import os

    os._exit(9)


def test_a_lost_worker_is_explained(store, logs, small_steps, monkeypatch):
    monkeypatch.setattr(pools, "_can_fork", lambda: True)
    monkeypatch.setattr(pools, "_prepare_worker", _end_abruptly)
    with pytest.raises(Refusal, match="fewer --workers"):
        load(store, [logs], workers=2)


def test_a_dask_cluster_of_two_workers(store, logs, plain, small_steps, tmp_path):
    distributed = pytest.importorskip("distributed")
    address, status = f"tcp://127.0.0.1:{(port := free_port())}", f"127.0.0.1:{free_port()}"
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address"]

    def worker():
        own = f"127.0.0.1:{free_port()}"
        words = [address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path, *local, own]
        return served([*dask, "worker", *words], f"http://{own}/health")

    with (
        served([*dask, "scheduler", "--port", str(port), *local, status], f"http://{status}/health"),
        worker(),
        worker(),
    ):
        with distributed.Client(address) as client:
            client.wait_for_workers(2)
            assert (load(store, [logs], cluster=address), contents(store)) == plain
            tasks_done = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert (reanalyse(store, cluster=address), contents(store)) == ([], plain[1])
            assert client.run(lambda dask_worker: dask_worker.state.executed_count) != tasks_done
        assert len(tasks_done) == 2 and all(tasks_done.values())


def test_a_cluster_that_does_not_answer(store, logs, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bloatscope.loading.cluster._PATIENCE_SECONDS", 0.2)
    with pytest.raises(Refusal, match="No Dask scheduler answers"):
        load(store, [logs], cluster=f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("cut", [0, 20])
def test_a_packed_log_weighs_what_it_unpacks_to(cut):
    log = jsonl(interleaved(1) * 400)
    packed = gzip.compress(log)
    assert len(log) > 50 * len(packed)
    assert weigh_file(TraceFile.of("log.gz", packed[: len(packed) - cut])) == pytest.approx(len(log), rel=0.5)
