"""Reads the headers with which an agent names its run, tags it and gives its outcome."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from urllib.parse import unquote

from ingest import fields
from ingest.jsonio import JsonObject, make_printable

PREFIX = "x-bloatscope-"
_log = logging.getLogger(__name__)


def read_labels(headers: Iterable[tuple[str, str]]) -> JsonObject:
    """Return the headers as fields of a request log. One that cannot be read is reported, and stops no call."""
    labels: JsonObject = {"metadata": {}}
    for header, raw in headers:
        if not header.lower().startswith(PREFIX) or not (value := make_printable(raw).strip()):
            continue
        match header.lower().removeprefix(PREFIX):
            case "run":
                labels["run_id"] = unquote(value)
            case "outcome" if fields.read_outcome(value):
                labels["outcome" if fields.read_number(value) is None else "reward"] = value
            case "outcome":
                _log.warning("%s was left out. Write success, failure or a reward.", header)
            case "tags" | "tag":
                labels["metadata"] |= _read_tags(header, value)
            case _:
                _log.warning("%s was left out. The headers are X-Bloatscope-Run, -Tags and -Outcome.", header)
    return labels


def _read_tags(header: str, value: str) -> dict[str, str]:
    tags = {}
    for pair in filter(str.strip, value.split(",")):
        key, _, rest = (unquote(part.strip()) for part in pair.partition("="))
        if key and rest:
            tags[key] = rest
        else:
            _log.warning("A tag in %s was left out. Write them as K=V,K=V.", header)
    return tags
