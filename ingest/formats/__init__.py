"""The containers that traces come in."""

from __future__ import annotations

from ingest.files import TraceFile
from ingest.formats import agents, gateways, platforms, request_log, tau2_bench, tau_bench, telemetry, transcript
from ingest.formats.base import Format

# The first that recognises a file reads it, so the loosest come last.
FORMATS: list[Format] = [
    tau2_bench,
    tau_bench,
    *agents.FORMATS,
    *gateways.FORMATS,
    *platforms.FORMATS,
    *telemetry.FORMATS,
    request_log,
    transcript,
]


def format_of(file: TraceFile) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(file)), None)
