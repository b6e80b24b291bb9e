"""Logs that a gateway or a cloud keeps of the requests that pass through it."""

from __future__ import annotations

from ingest.formats.base import Format
from ingest.formats.gateways import bedrock_log, litellm

FORMATS: list[Format] = [litellm, bedrock_log]
