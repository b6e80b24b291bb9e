"""Invented runs to try Bloatscope on. They are written as log files, and loaded like any other."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from bloatscope.demo.recording import DEMO_TAG, DEMO_VALUE, twin_name
from ingest.files import TraceFile
from ingest.jsonio import JsonObject, dumps

if TYPE_CHECKING:
    from bloatscope.loading.loader import LoadReport, Progress
    from bloatscope.store import Store

__all__ = ["DEMO_TAG", "DEMO_VALUE", "INCIDENTS", "Incident", "demo_files", "incident_file", "is_demo", "load_demo"]


class Incident(Struct, frozen=True):
    name: str
    """Of its run. The healthy twin's name ends in `-healthy`."""
    title: str
    story: str
    call: int
    """The call that went wrong."""


INCIDENTS = (
    Incident(
        "old-address",
        "Old address",
        "A customer changes the delivery address twice, and the agent ships to the first one.",
        31,
    ),
)


def is_demo(tags: Mapping[str, str]) -> bool:
    return tags.get(DEMO_TAG) == DEMO_VALUE


def incident_file(name: str, *, healthy: bool = False) -> TraceFile:
    story = import_module(f"{__name__}.{name.replace('-', '_')}")
    return _file(twin_name(name, healthy), story.records(healthy))


def demo_files(only: Collection[str] | None = None) -> list[TraceFile]:
    """`only` names incidents; each comes with its twin."""
    names = [incident.name for incident in INCIDENTS if only is None or incident.name in only]
    return [incident_file(name, healthy=healthy) for name in names for healthy in (False, True)]


def load_demo(store: Store, progress: Progress | None = None, only: Collection[str] | None = None) -> LoadReport:
    from bloatscope.loading.loader import load

    return load(store, demo_files(only), progress=progress)


def _file(name: str, records: list[JsonObject]) -> TraceFile:
    return TraceFile.of(f"demo/{name}.jsonl", "\n".join(map(dumps, records)).encode())
