"""Gathers things that are linked, directly or through others."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

_Key = TypeVar("_Key", bound=Hashable)


class LinkedGroups(Generic[_Key]):
    """A union-find. Groups and their members come in the order in which they were first met."""

    def __init__(self, keys: Iterable[_Key] = ()) -> None:
        self._parent = {key: key for key in keys}

    def tie(self, keys: Sequence[_Key]) -> _Key:
        last = self.find_root(keys[-1])
        for key in keys[:-1]:
            self._parent[self.find_root(key)] = last
        return last

    def find_root(self, key: _Key) -> _Key:
        while (parent := self._parent.setdefault(key, key)) != key:
            self._parent[key] = self._parent[parent]
            key = self._parent[key]
        return key

    def list_members(self) -> dict[_Key, list[_Key]]:
        """Lists each group under its root."""
        found: dict[_Key, list[_Key]] = {}
        for key in self._parent:
            found.setdefault(self.find_root(key), []).append(key)
        return found
