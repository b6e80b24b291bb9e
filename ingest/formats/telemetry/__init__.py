"""OpenTelemetry spans, and the exports that are built on them.

A container (one for each format) yields spans. `steps` reads each in whichever vocabulary it
uses, and `traces` joins the steps into runs.
"""

from __future__ import annotations

from ingest.formats.base import Format
from ingest.formats.telemetry import jaeger, mlflow, otlp, phoenix

FORMATS: list[Format] = [otlp, jaeger, mlflow, phoenix]
