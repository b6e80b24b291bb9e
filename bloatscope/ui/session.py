"""The store and the run that a page is looking at."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.loading.upkeep import hurry_run
from bloatscope.paths import store_path
from bloatscope.store import Store, reads

_Answer = TypeVar("_Answer")
_QUIET_SECONDS = 2
# Summing up a store takes time in step with its size, so a larger one is summed up more rarely.
_BYTES_A_SECOND_OF_LAG = 50_000_000


@dataclass
class _LastRead:
    answer: Any = None
    at: float = 0.0
    writes: int = 0


def get_store() -> Store:
    return _open_store(str(store_path()))


def read_lately(read: Callable[..., _Answer], *arguments: Hashable) -> _Answer:
    """Calls `read` with the store and the arguments, for something that sums up all runs.

    While a load or live traffic keeps writing to a large store, the answer may be some seconds old. What a visitor
    wrote is always in it.
    """
    store, now = get_store(), time.time()
    last = _find_last_read(store, read, arguments)
    if not 0 <= now - last.at < allow_lag(store) or last.writes != store.writes:
        last.writes, last.answer, last.at = store.writes, read(store, *arguments), now
    answer: _Answer = last.answer
    return answer


def allow_lag(store: Store) -> int:
    """Returns how many seconds old an answer of `read_lately` may be now."""
    status = store.path.stat() if store.path.exists() else None
    return status.st_size // _BYTES_A_SECOND_OF_LAG if status and time.time() - status.st_mtime < _QUIET_SECONDS else 0


@lru_cache(maxsize=16)
def _find_last_read(*_: Hashable) -> _LastRead:
    return _LastRead()


def read_analysis(wanted: str) -> Analysis:
    """Reads a run by id, name or prefix. The result is shared between visitors, so never change it."""
    with get_store().reading():
        run_id = reads.find_run(get_store(), wanted)
        revision = reads.read_revisions(get_store(), [run_id])[run_id]
    hurry_run(run_id)
    return _read_cached(str(store_path()), run_id, revision)


def read_call_number(calls: int, default: int) -> int:
    wanted = st.query_params.get("call", "")
    return min(max(int(wanted), 1), calls) if wanted.isdecimal() and len(wanted) < 10 else default


@st.cache_resource(show_spinner=False, max_entries=4)
def _open_store(path: str) -> Store:
    return Store(store_path())


@st.cache_resource(show_spinner=False, max_entries=8)
def _read_cached(path: str, run_id: str, revision: str) -> Analysis:
    return reads.read_analysis(get_store(), run_id)
