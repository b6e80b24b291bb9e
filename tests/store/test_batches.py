import pytest

from bloatscope.loading.loader import load
from bloatscope.store import reads
from ingest.errors import Refusal
from tests.support.logs import request_log, written
from tests.support.stories import cancellation


def describe(analysis):
    return analysis.run, analysis.ledger.counts, analysis.facts, analysis.findings


def test_runs_read_in_batches_are_those_read_one_by_one_in_the_order_asked(store, tmp_path, monkeypatch):
    monkeypatch.setattr(reads, "_BATCH_RUNS", 3)
    logs = [[cancellation()], *(request_log(name) for name in "abc")]
    run_ids = sorted(load(store, [written(tmp_path / f"{n}.jsonl", log) for n, log in enumerate(logs)]).runs)[::-1]
    together = list(reads.read_analyses(store, run_ids))
    assert len(together) == 4 and any(one.findings for one in together)
    assert list(map(describe, together)) == [describe(reads.read_analysis(store, run_id)) for run_id in run_ids]
    with pytest.raises(Refusal, match="The run gone is not in the store"):
        list(reads.read_analyses(store, [run_ids[0], "gone"]))
