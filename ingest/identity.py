"""Run ids: different runs never share one, and the same run always gets the same one."""

from __future__ import annotations

from collections import Counter

from ingest.jsonio import Json, digest, dumps

_ID_LENGTH = 16


def joining_id(key: str) -> str:
    """For a real trace, session or run id: pieces that carry it are one run, in any file or format."""
    return digest("joined", key)[:_ID_LENGTH]


class ContentIds:
    """Ids from content, for one file. Identical records in it are separate runs or calls."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, content: Json) -> str:
        key = digest(dumps(content, sort_keys=True))
        self._seen[key] += 1
        return digest(key, str(self._seen[key]))[:_ID_LENGTH]
