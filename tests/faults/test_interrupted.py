"""A load that is killed, or that runs out of disk, leaves every run either as it was or whole."""

import random
import shutil
import sys
import time
from contextlib import suppress

import psutil
import pytest

from bloatscope.loading.loader import load
from bloatscope.store import Store, reads
from ingest.errors import Refusal
from tests.support.logs import column, contents, request_log, written

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and resource limits")
RUNS = 16


class Scene:
    """A store that holds the first calls of some runs, and a log with all the calls of all of them."""

    def __init__(self, folder):
        logs = [request_log(f"run-{number}") for number in range(RUNS)]
        self.log = written(folder / "log.jsonl", [line for log in logs[::3] for line in log[:2]])
        load(earlier := Store(folder / "earlier.duckdb"), [self.log])
        written(self.log, [line for log in logs for line in log])
        load(whole := Store(folder / "whole.duckdb"), [self.log])
        self.earlier, self.before, self.after = earlier.path, contents(earlier), contents(whole)

    def runs_finished_in(self, store):
        """Fails unless each run has exactly its old rows or exactly its new ones."""
        found, finished = contents(store), 0
        for run_id in self.after["runs"]:
            state = _of_run(found, run_id)
            assert state in (_of_run(self.after, run_id), _of_run(self.before, run_id), _of_run(found, "absent"))
            finished += state == _of_run(self.after, run_id)
        return finished


def _of_run(tables, run_id):
    rows = [[row for row in table if row["run_id"] == run_id] for name, table in tables.items() if name != "runs"]
    return tables["runs"].get(run_id), rows


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("interrupted"))


@pytest.fixture(scope="module")
def started_load():
    from tests.support.faults import started_load

    return started_load


def completes(store, scene):
    assert not load(store, [scene.log]).problems
    assert scene.runs_finished_in(store) == RUNS
    assert column(store, "SELECT count(*) - count(DISTINCT hash) FROM stored_blocks") == [0]


def test_kill_9_at_twenty_random_points(scene, started_load, tmp_path):
    chance, finished = random.Random(9), []
    for attempt in range(20):
        store = Store(tmp_path / f"{attempt}.duckdb")
        if had_runs := attempt % 4:
            shutil.copy(scene.earlier, store.path)
        process, pipe = started_load(store.path, scene.log)
        # Below zero, it is killed while it opens or creates the store.
        point, share = chance.uniform(-0.2, 0.9), 0
        while share < point:
            share = pipe.recv()
        time.sleep(chance.uniform(0, 0.1))
        process.kill()
        process.join()
        finished.append(scene.runs_finished_in(store))
        assert not had_runs or scene.before["runs"].keys() <= reads.read_revisions(store).keys()
        completes(store, scene)
    assert any(0 < count < RUNS for count in finished)


def test_a_killed_load_leaves_no_workers(scene, started_load, store):
    process, pipe = started_load(store.path, scene.log, workers=2)
    while pipe.recv() == 0:
        pass
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.join()
    assert len(workers) >= 2
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
    completes(store, scene)


@pytest.mark.parametrize(
    ("had_runs", "file_bytes"), [(False, 5_000), (False, 300_000), (True, 5_000), (True, 60_000), (True, None)]
)
def test_a_full_disk(scene, started_load, store, had_runs, file_bytes):
    """No file may grow past a size: that is reached in a new store, in its log of writes, or at a checkpoint."""
    if had_runs:
        shutil.copy(scene.earlier, store.path)
    process, pipe = started_load(store.path, scene.log, file_bytes=file_bytes or store.path.stat().st_size)
    while isinstance(ending := pipe.recv(), int | float):
        pass
    process.join()
    finished = scene.runs_finished_in(store)
    # Where only checkpoints fail, the runs are safe in the log of writes.
    assert (isinstance(ending, Refusal) and "File too large" in str(ending)) or finished == RUNS
    assert not had_runs or scene.before["runs"].keys() <= reads.read_revisions(store).keys()
    completes(store, scene)
