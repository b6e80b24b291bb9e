"""What a log alone says about who a run is. `bloatscope.loading.identity` decides it across files."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from ingest.jsonio import Json, digest, dumps

ID_LENGTH = 16
_COUNTER = re.compile(r"[a-z_\-]*[\d_\-]*", re.IGNORECASE)
_SHORTEST_UNIQUE = 12


class Links(NamedTuple):
    """Hashed keys. Two pieces of runs are linked if they share a key that at least one of them seeks."""

    offered: list[int]
    sought: list[int]


def make_joining_id(key: str) -> str:
    """Makes the id of a run from a real trace, session or run id, which is the same in any file or format."""
    return digest("joined", key)[:ID_LENGTH]


def vary_id(run_id: str, *distinction: str) -> str:
    """Makes an id for one of several runs that a log calls by one id. It starts with the id that they share."""
    return f"{run_id[:ID_LENGTH]}-{digest(*distinction)[:6]}"


def is_unique(provider_id: str | None) -> bool:
    """Tells a provider's random id from a test server's word and counter, which other logs repeat."""
    return len(provider_id or "") >= _SHORTEST_UNIQUE and not _COUNTER.fullmatch(provider_id or "")


class ContentIds:
    """Makes ids from content, for one file. Identical records in it are separate runs or calls."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, content: Json) -> str:
        key = digest(dumps(content, sort_keys=True))
        self._seen[key] += 1
        return digest(key, str(self._seen[key]))[:ID_LENGTH]
