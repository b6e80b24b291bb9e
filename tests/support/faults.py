"""Loads in processes of their own, which can be killed or starved."""

import resource
import subprocess
import sys
from multiprocessing import get_context

from bloatscope.loading import planning, writer
from bloatscope.loading.loader import load
from bloatscope.store import Store
from tests.support.logs import conversation
from tests.support.runs import ROOT, analysed

# The fork server imports this module once, so that each load starts with its tokenizer and prices ready.
analysed(conversation("warm"))
_CONTEXT = get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


def started_load(db, log, *, workers=1, file_bytes=None):
    """The process, and a pipe that gives the share done after each step, and then how the load ended."""
    ours, theirs = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_load_in_small_batches, args=(db, log, workers, file_bytes, theirs))
    process.start()
    theirs.close()
    return process, ours


def _load_in_small_batches(db, log, workers, file_bytes, pipe):
    planning.STEP_BYTES, planning._MOST_STEPS_IN_ONE, writer.BATCH_BYTES = 20_000, 4, 30_000
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    try:
        pipe.send(load(Store(db), [log], progress=lambda share, _: pipe.send(share), workers=workers))
    except Exception as error:
        pipe.send(error)


def capped(memory_bytes, cpu_seconds):
    """The words that run `bloatscope` under these limits."""
    code = (
        "import resource, runpy;"
        f"resource.setrlimit(resource.RLIMIT_DATA, ({memory_bytes},) * 2);"
        f"resource.setrlimit(resource.RLIMIT_CPU, ({cpu_seconds},) * 2);"
        "runpy.run_module('bloatscope', run_name='__main__')"
    )
    return [sys.executable, "-c", code]


def run_capped(*words, memory_bytes, cpu_seconds):
    command = [*capped(memory_bytes, cpu_seconds), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
