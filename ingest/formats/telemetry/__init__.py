"""OpenTelemetry spans, and the exports that are built on them.

A container (`otlp`, `phoenix`, `mlflow`) yields spans. `steps` reads each in whichever vocabulary it
uses, and `traces` joins the steps into runs.
"""

from __future__ import annotations

from ingest.formats.base import Format
from ingest.formats.telemetry import mlflow, otlp, phoenix

FORMATS: list[Format] = [otlp, mlflow, phoenix]
