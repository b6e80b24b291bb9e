"""tau-bench results: an array of graded transcripts, with no tools, usage or model."""

from __future__ import annotations

from collections.abc import Iterator

from ingest import fields
from ingest.dialects import base, openai_chat
from ingest.files import TraceFile
from ingest.identity import ContentIds
from ingest.model import Call, Run
from ingest.transcripts import rebuild_run

NAME = "tau-bench"


def recognises(file: TraceFile) -> bool:
    return any(record.keys() >= {"task_id", "traj"} for record in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in file.records():
        with file.reading(record.line):
            result = record.value
            task, trial = result["task_id"], result.get("trial", 0)
            run = Run(
                id=ids.next(result),
                name=f"task-{task}-trial-{trial}",
                format=NAME,
                outcome=fields.read_outcome(result.get("reward")),
                score=fields.read_number(result.get("reward")),
                tags=fields.read_tags({"task": task, "trial": trial}),
            )
            messages = [openai_chat.read_message(message) for message in base.require_list(result["traj"], "traj")]
            yield rebuild_run(run, Call(tools_known=False), (), messages)
