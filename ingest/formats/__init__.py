"""The containers that traces come in."""

from __future__ import annotations

from ingest.files import TraceFile
from ingest.formats import (
    agents,
    frameworks,
    gateways,
    har,
    openai_batch,
    openai_list,
    platforms,
    request_log,
    sharegpt,
    tau2_bench,
    tau_bench,
    telemetry,
    transcript,
)
from ingest.formats.base import Format

# The first that recognises a file reads it, so the loosest come last.
FORMATS: list[Format] = [
    tau2_bench,
    tau_bench,
    *agents.FORMATS,
    *gateways.FORMATS,
    *platforms.FORMATS,
    *telemetry.FORMATS,
    har,
    openai_batch,
    request_log,
    *frameworks.FORMATS,
    openai_list,
    sharegpt,
    transcript,
]


def detect_format(file: TraceFile) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(file)), None)
