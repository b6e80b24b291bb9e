"""Where tasks are done: in this process, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Protocol, TypeVar

from bloatscope.loading.tasks import LoadTask, TaskResult, work
from ingest.errors import Refusal

Pending = Callable[[], list[TaskResult]]
"""Waits for a task's result."""
RARE_COLLECTION = 100_000
"""For `gc.set_threshold`. Decoded JSON is millions of containers without a cycle among them."""
_NICENESS = 5
"""All workers wait for the one writer. Much nicer ones would starve beside any other busy program."""
NICEST = 19
_Result = TypeVar("_Result")
_Label = TypeVar("_Label")


class Pool(Protocol):
    workers: int

    def submit(self, task: LoadTask) -> Pending: ...
    def close(self) -> None: ...


def count_cores() -> int:
    """Counts those that this process may use, within a container's limits."""
    import loky

    return int(loky.cpu_count())


def start_pool(
    worth_starting: int, workers: int | None = None, cluster: str | None = None, *, niceness: int = _NICENESS
) -> Pool:
    """Starts what the user asked for, or else a worker a core, up to the number that the job is worth."""
    if cluster:
        from bloatscope.loading.cluster import ClusterPool

        return ClusterPool(cluster)
    return LocalPool(workers or (min(count_cores(), worth_starting) if worth_starting > 1 else 1), niceness)


def run_in_order(
    tasks: Iterable[tuple[_Label, LoadTask]], pool: Pool, tasks_ahead: int
) -> Iterator[tuple[_Label, list[TaskResult]]]:
    """Yields results in the order of their tasks, so the store ends up the same however the work is shared out.

    Each further worker has `tasks_ahead` waiting, so that none runs dry while results are written.
    """
    ahead: deque[tuple[_Label, Pending]] = deque()
    for label, task in tasks:
        ahead.append((label, pool.submit(task) if task.items else list))
        if len(ahead) > tasks_ahead * (pool.workers - 1):
            first, result = ahead.popleft()
            yield first, result()
    yield from ((label, result()) for label, result in ahead)


class LocalPool:
    def __init__(self, workers: int, niceness: int) -> None:
        self.workers, self._niceness = workers, niceness
        self._executor: Executor | None = None
        self._warm = False

    def submit(self, task: LoadTask) -> Pending:
        if self.workers == 1:
            return partial(work, task)
        if not self._warm and _can_fork():
            # Workers that are forked after this share the tokenizer and all else that it loads.
            done = work(task)
            self._warm = any(result.rows for result in done)
            return lambda: done
        self._executor = self._executor or self._start()
        return partial(_guard, _guard(partial(self._executor.submit, work, task)).result)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown()

    def _start(self) -> Executor:
        arguments = os.getpid(), self._niceness
        if _can_fork():
            return ProcessPoolExecutor(self.workers, get_context("fork"), _prepare_worker, arguments)
        import loky

        # Unlike the standard library's, its workers do not run the main script again, which in the app is a page.
        executor: Executor = loky.ProcessPoolExecutor(self.workers, initializer=_prepare_worker, initargs=arguments)
        return executor


def _can_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == 1


def _guard(step: Callable[[], _Result]) -> _Result:
    try:
        return step()
    except BrokenExecutor:
        raise Refusal(
            "A worker process was ended, most likely for lack of memory. "
            "What was loaded so far is kept; load again with fewer --workers."
        ) from None


def _prepare_worker(parent: int, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)
    gc.freeze()
    gc.set_threshold(RARE_COLLECTION)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """Ends this worker when its parent dies, so that a killed load leaves none behind."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
