"""Keeps what was worked out from all the runs, until one of them or its label changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache, partial, wraps
from typing import Concatenate, ParamSpec, TypeVar

from bloatscope.store.gate import Store

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")
_STAMP = """
    SELECT (SELECT bit_xor(hash(revision, analysed_with, language_pass, loaded_at)) FROM stored_runs),
           (SELECT bit_xor(hash(labels)) FROM labels)
"""
_KEPT_ANSWERS = 32


def remembered(
    read: Callable[Concatenate[Store, _Arguments], _Answer],
) -> Callable[Concatenate[Store, _Arguments], _Answer]:
    """Decorates a read that depends only on runs and labels. Its answer is shared, so never change it."""

    @lru_cache(maxsize=1)
    def start_memory(store: Store, stamp: Hashable) -> Callable[..., _Answer]:
        return lru_cache(_KEPT_ANSWERS)(partial(read, store))

    @wraps(read)
    def recall(store: Store, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Answer:
        with store.reading():
            return start_memory(store, stamp_runs(store))(*arguments, **options)

    return recall


def stamp_runs(store: Store) -> Hashable:
    """Returns a value that changes whenever a run or a label does."""
    with store.reading() as connection:
        return tuple(connection.execute(_STAMP).fetchall())
