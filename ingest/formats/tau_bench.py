"""tau-bench results: an array of graded transcripts, with no tools, usage or model."""

from __future__ import annotations

from collections.abc import Iterator

from ingest import fields
from ingest.dialects import base, openai_chat
from ingest.dialects.loose import read_object
from ingest.files import TraceFile
from ingest.identity import ContentIds
from ingest.jsonio import JsonObject, as_text
from ingest.model import Call, Run
from ingest.transcripts import rebuild_run

NAME = "tau-bench"
WRONG_DATABASE = "The database did not end as it should."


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
                failed_checks=tuple(_list_failed_checks(read_object(result.get("info")))),
                tags=fields.read_tags({"task": task, "trial": trial}),
            )
            messages = [openai_chat.read_message(message) for message in base.require_list(result["traj"], "traj")]
            yield rebuild_run(run, Call(tools_known=False), (), messages)


def _list_failed_checks(info: JsonObject) -> Iterator[str]:
    checks = read_object(read_object(info.get("reward_info")).get("info"))
    if checks.get("r_actions") == 0:
        yield WRONG_DATABASE
    unsaid = (as_text(text) for text, said in read_object(checks.get("outputs")).items() if not said)
    yield from (f"The agent did not say “{text}”." for text in unsaid)
    if info.get("error"):
        yield f"The run stopped with an error: {as_text(info['error'])}"
