"""Inspect AI logs: a `.json` log, or the samples inside an `.eval` archive. Each sample and epoch is a run."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base
from ingest.files import TraceFile
from ingest.formats.agents.inspect_events import add_calls
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Outcome, Run

NAME = "inspect"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_LONGEST_TAG = 100


def recognises(file: TraceFile) -> bool:
    return any(_is_log(record) or _is_sample(record) for record in file.sample)


def _is_log(record: JsonObject) -> bool:
    return "version" in record and isinstance(record.get("eval"), dict) and "task" in record["eval"]


def _is_sample(record: JsonObject) -> bool:
    return record.keys() >= {"id", "epoch", "target"} and bool(record.keys() & {"events", "transcript"})


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in file.records():
        with file.reading(record.line):
            is_log = _is_log(record.value)
            task = record.value["eval"] if is_log else _read_task_beside(file)
            samples = base.require_list(record.value.get("samples"), "samples") if is_log else [record.value]
            if not samples:
                file.notice("skipped: the log holds no samples", record.line)
            for number, sample in enumerate(samples, 1):
                with file.reading(record.line, f"sample {number}" if is_log else ""):
                    yield _read_run(task, sample, ids)


def _read_task_beside(file: TraceFile) -> JsonObject:
    """Read the task from the files beside a sample. A log that is still being written has no header yet."""
    header = file.beside("../_journal/start.json") or file.beside("../header.json")
    return header.sample[0].get("eval") or {} if header and header.sample else {}


def _read_run(task: JsonObject, sample: JsonObject, ids: ContentIds) -> Run:
    builder = RunBuilder()
    # The oldest logs keep their events and attachments in a `transcript`.
    older = sample.get("transcript") or {}
    add_calls(builder, {"events": older.get("events"), "attachments": older.get("content")} | sample)
    scores = {name: score.get("value") for name, score in (sample.get("scores") or {}).items()}
    score = _read_score(next(iter(scores.values()), None))
    metadata = fields.read_tags(sample.get("metadata"))
    tags = {key: value for key, value in metadata.items() if len(value) <= _LONGEST_TAG and value[:1] not in "[{"}
    tags |= fields.read_tags({"task": task.get("task"), "sample": sample["id"], "epoch": sample["epoch"]})
    if len(scores) > 1 or score is None:
        tags |= fields.read_tags(scores)
    name = "-".join(filter(None, (as_text(task.get("task")), f"{as_text(sample['id'])}-epoch-{sample['epoch']}")))
    run = builder.build(Run(id="", name=name, format=NAME))
    return replace(
        run,
        # Scoring a log again, or converting it, changes neither its calls nor their times.
        id=ids.next([task.get("task_id"), name, [call.id for call in run.calls]]),
        outcome=None if score is None else Outcome.SUCCESS if score == 1 else Outcome.FAILURE,
        score=score,
        failed_checks=tuple(_list_failed_checks(sample)),
        tags=tags,
    )


def _list_failed_checks(sample: JsonObject) -> Iterator[str]:
    for name, given in (sample.get("scores") or {}).items():
        if (score := _read_score(given.get("value"))) is not None and score < 1:
            target = f" The target was {as_text(sample['target'])}." if sample.get("target") else ""
            yield f"{name} gave {as_text(given['value'])}.{target} {as_text(given.get('explanation'))}".strip()


def _read_score(value: Json) -> float | None:
    """Read a score; None if it has several values, and so is no verdict."""
    if not isinstance(value, str) or fields.read_number(value) is not None:
        return fields.read_number(value)
    verdict = fields.read_outcome(value)
    return _GRADES.get(value) if verdict is None else float(verdict is Outcome.SUCCESS)
