"""Every damaged file gives runs or a refusal. For a longer search: FUZZ_SEED=7 FUZZ_MUTANTS=2000 pytest THIS_FILE"""

import gzip
import io
import os
import random
import signal
import tarfile
import zipfile
from itertools import islice

import pytest

from bloatscope.loading.loader import load
from bloatscope.store import reads
from ingest.compression import zstd
from ingest.dialects.assemble import rebuild
from ingest.files import TraceFile
from tests.support import otlp
from tests.support.logs import column, otlp_batch, otlp_span, request_log
from tests.support.mutations import mutants
from tests.support.runs import FIXTURES, jsonl

SEED, MUTANTS = os.environ.get("FUZZ_SEED", "0"), int(os.environ.get("FUZZ_MUTANTS", "30"))
_UNBALANCED = """
    SELECT run_id FROM calls WHERE input_tokens IS DISTINCT FROM
        system_tokens + tools_tokens + history_tokens + tool_result_tokens + retrieval_tokens + unrecorded_tokens
"""


def _seeds():
    log = jsonl(request_log("a", 1))
    spans = otlp_batch([otlp_span(1, 1, 0), otlp_span(2, 1, 5, session="s")])
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("log.jsonl"), log, zipfile.ZIP_DEFLATED)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("log.jsonl")
        member.size = len(log)
        archive.addfile(member, io.BytesIO(log))
    files = sorted(path for path in FIXTURES.rglob("*") if path.is_file())
    return {path.relative_to(FIXTURES).as_posix(): path.read_bytes() for path in files} | {
        "growing.jsonl": log,
        "spans.jsonl": jsonl([spans]),
        "spans.pb": otlp.protobuf(spans),
        "log.zip": zipped.getvalue(),
        "log.tar": tarred.getvalue().rstrip(b"\0"),
        "log.gz": gzip.compress(log, mtime=0),
        "log.zst": zstd.compress(log),
    }


SEEDS = _seeds()


@pytest.fixture(autouse=True)
def no_hang():
    """By CPU time, so that a busy machine cannot fail it."""
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("the load hangs"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 30 + MUTANTS / 2)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("name", SEEDS)
def test_mutants_load_or_are_refused(store, name):
    damaged = islice(mutants(SEEDS[name], random.Random(f"{SEED} {name}")), MUTANTS)
    report = load(store, [TraceFile.of(f"{number}-{name}", content) for number, content in enumerate(damaged)])
    assert report.runs or report.problems
    assert [str(problem) for problem in report.problems if "could not be analysed" in problem.cause] == []
    with store.reading():
        assert column(store, _UNBALANCED) == []
        for run_id in list(report.runs)[:: 1 + len(report.runs) // 10]:
            run = reads.read_analysis(store, run_id).run
            assert all(isinstance(rebuild(run, call), dict) for call in run.calls)
