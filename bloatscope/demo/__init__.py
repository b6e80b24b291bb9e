"""Invented runs to try Bloatscope on. They are written as log files, and loaded like any other."""

from __future__ import annotations

from collections.abc import Collection
from importlib import import_module

from msgspec import Struct

from bloatscope.demo import population
from bloatscope.demo.recording import name_twin
from bloatscope.loading.loader import LoadReport, Progress, load
from bloatscope.store import Store
from bloatscope.store.demo import list_demo_runs
from bloatscope.store.writes import delete_runs
from ingest.files import TraceFile
from ingest.jsonio import JsonObject, dumps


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
    Incident(
        "forgotten-rule",
        "Forgotten rule",
        "A framework cuts the system prompt, and a billing agent pays €8,000 without asking for approval.",
        25,
    ),
    Incident(
        "vendor-payloads",
        "Vendor payloads",
        "A purchasing agent keeps every 4,000-token vendor reply, and its JSON answers lose keys as the window fills.",
        54,
    ),
    Incident(
        "filling-window",
        "Filling window",
        "A coding agent adds 4,400 tokens a step until its window overflows; a clock in its prompt breaks the cache.",
        46,
    ),
    Incident(
        "everything-up-front",
        "Everything up front",
        "An extraction agent is sent 200 tools and 200 conversations, and needs 4 and 3 of them.",
        2,
    ),
)


def build_incident_file(name: str, *, healthy: bool = False) -> TraceFile:
    story = import_module(f"{__name__}.{name.replace('-', '_')}")
    return _build_file(name_twin(name, healthy), story.build_records(healthy))


def build_demo_files(only: Collection[str] | None = None) -> list[TraceFile]:
    """Write the demo's logs. `only` names incidents, each of which comes with its twin, or `cohorts`."""
    names = [incident.name for incident in INCIDENTS if only is None or incident.name in only]
    files = [build_incident_file(name, healthy=healthy) for name in names for healthy in (False, True)]
    if only is None or "cohorts" in only:
        files += [
            _build_file("support", population.build_records()),
            _build_file("tenders", population.build_tenders()),
        ]
    return files


def load_demo(store: Store, progress: Progress | None = None, only: Collection[str] | None = None) -> LoadReport:
    return load(store, build_demo_files(only), progress=progress)


def load_incident(store: Store, name: str) -> LoadReport:
    """Load one incident's run, which takes a small part of the whole demo's time."""
    return load(store, [build_incident_file(name)])


def remove_demo(store: Store) -> int:
    """Delete the demo's runs, and return how many there were."""
    run_ids = list_demo_runs(store)
    delete_runs(store, run_ids)
    return len(run_ids)


def _build_file(name: str, records: list[JsonObject]) -> TraceFile:
    return TraceFile.of(f"demo/{name}.jsonl", "\n".join(map(dumps, records)).encode())
