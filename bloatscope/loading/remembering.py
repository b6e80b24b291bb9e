"""Keeps the options that a file or a folder was loaded with, so that a later load need not repeat them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path

from bloatscope.store import Store, inventory, masking
from bloatscope.text.wording import format_list
from ingest.errors import Problem
from ingest.files import TraceFile
from ingest.options import Options


class RememberedOptions:
    """Saves the options of a load as it starts, and orders its masks for the runs that its paths gave before."""

    def __init__(self, store: Store, paths: Sequence[Path], given: Options) -> None:
        self._given = given
        # A pipe's name says nothing about what comes through it next time.
        origins = [TraceFile.at(path).origin for path in paths if path.is_file() or path.is_dir()]
        self._earlier = inventory.read_path_options(store)
        self._ages = {path: age for age, path in enumerate(self._earlier)}
        self.notices = [
            Problem(origin, f"keeps {format_list(kept, 5)} from an earlier load", refused=False)
            for origin in origins
            if (kept := _list_kept(self._recall(origin), given))
        ]
        if origins and given != Options():
            with store.writing():
                saved = {origin: (self._earlier.get(origin, Options()) | given).seal() for origin in origins}
                inventory.save_path_options(store, saved)
                if masks := given.seal().masks:
                    masking.order_masks(store, inventory.list_runs_under(store, origins), masks)

    def find(self, file: TraceFile) -> Options:
        """Returns the options to read a file with. An upload has no path, so it has only those that were given."""
        return (self._recall(file.origin) if file.path else Options()) | self._given

    def _recall(self, origin: str) -> Options:
        places = [origin]
        while (parent := os.path.dirname(places[-1])) != places[-1]:  # noqa: PTH120
            places.append(parent)
        known = sorted(self._ages.keys() & places, key=self._ages.__getitem__)
        return reduce(or_, (self._earlier[place] for place in known), Options())


def _list_kept(earlier: Options, given: Options) -> list[str]:
    kept = {
        "its tools": earlier.tools and not given.tools,
        f"the model {earlier.model}": earlier.model and not given.model,
        "its retrieval tools": earlier.retrieval_tools and not given.retrieval_tools,
        "its masks": earlier.masks and not given.masks,
    }
    tags = [f"the tag {key}={value}" for key, value in earlier.tags.items() if value and key not in given.tags]
    return [what for what, is_kept in kept.items() if is_kept] + tags
