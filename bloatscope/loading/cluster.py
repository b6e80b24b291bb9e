"""Does a load's tasks on Dask. Its workers get bytes and return rows, so they need no shared disk."""

from __future__ import annotations

import io
from functools import partial
from typing import Any

from msgspec.structs import replace

from bloatscope import __version__
from bloatscope.loading.pools import Pending
from bloatscope.loading.tasks import LoadTask, TaskInput, TaskResult, work
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.shards import Shard

_PATIENCE_SECONDS = 20


class ClusterPool:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Refusal("--cluster needs Dask. In the clone, run: pip install '.[cluster]'") from None
        self._address = address
        try:
            self._client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise Refusal(f"No Dask scheduler answers at {address}. An address looks like tcp://HOST:8786.") from None
        try:
            self.workers = self._check_workers()
        except Refusal:
            self.close()
            raise

    def submit(self, task: LoadTask) -> Pending:
        try:
            shipped = replace(task, items=[replace(item, file=_detach(item.file)) for item in task.items])
        except OSError:
            return partial(work, task)
        return partial(self._result, task, self._client.submit(work, shipped, pure=False))

    def close(self) -> None:
        self._client.close()

    def _check_workers(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
            found = self._client.get_versions(packages=["bloatscope"])["workers"]
        except OSError:
            raise Refusal(f"The Dask scheduler at {self._address} has no workers.") from None
        for worker, versions in found.items():
            if (theirs := versions["packages"].get("bloatscope")) != __version__:
                raise Refusal(f"The Dask worker {worker} needs Bloatscope {__version__}, and has {theirs or 'none'}.")
        return len(found)

    def _result(self, task: LoadTask, future: Any) -> list[TaskResult]:
        try:
            results: list[TaskResult] = future.result()
        # Dask has many ways to say that it lost a worker or the scheduler.
        except Exception:
            raise Refusal("The Dask cluster failed; see its log. What was loaded so far is kept.") from None
        return [
            work(replace(task, items=[item]))[0] if _has_companions(item, done) else done
            for item, done in zip(task.items, results, strict=True)
        ]


def _detach(file: TraceFile) -> TraceFile:
    if isinstance(file, Shard):
        return file.detached()
    copy = file.afresh()
    with file.open_packed() as stream:
        copy.path, copy.open_packed = None, partial(io.BytesIO, stream.read())
    return copy


def _has_companions(item: TaskInput, done: TaskResult) -> bool:
    """Tells whether its reader asked for files beside it, which only this machine has."""
    return any(map(item.file.afresh().companions, done.looked_for))
