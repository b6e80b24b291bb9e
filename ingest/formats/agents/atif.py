"""ATIF, the trajectory format of Harbor: steps that each hold a reply, its tool calls and their results."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from ingest import fields
from ingest.builder import RunBuilder
from ingest.files import TraceFile
from ingest.formats.agents.atif_steps import add_steps
from ingest.formats.agents.harness import ThreadNames, make_headline
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import MAIN_THREAD, Run
from ingest.ordering import sort_by_time

NAME = "atif"
_MOST_PARTS = 1000


def recognises(file: TraceFile) -> bool:
    return any(map(_is_trajectory, file.sample))


def _is_trajectory(record: JsonObject) -> bool:
    return str(record.get("schema_version")).startswith("ATIF-v")


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in file.records():
        with file.reading(record.line):
            yield _read_run(file, record.value, ids)


def _read_run(file: TraceFile, trajectory: JsonObject, ids: ContentIds) -> Run:
    """Read a trajectory. A continuation or a sub-agent's file joins the run whose first file leads to it."""
    root, part, thread = _locate(file) or (trajectory, 0, MAIN_THREAD)
    builder = RunBuilder()
    _add(builder, trajectory, thread, f"{part}", ThreadNames(MAIN_THREAD, thread))
    trial = _read_trial(file)
    rewards = (trial.get("verifier_result") or {}).get("rewards") or {}
    reward = rewards.get("reward", next(iter(rewards.values()), None))
    agent = root.get("agent") or {}
    tags = {"agent": agent.get("name"), "task": trial.get("task_name"), "dataset": trial.get("source")}
    asked = next((step.get("message") for step in root["steps"] if step.get("source") == "user"), None)
    run = builder.build(
        Run(
            id=ids.next([root, trial.get("id")]),
            name=as_text(trial.get("trial_name") or root.get("session_id") or root.get("trajectory_id"))
            or PurePath(file.name).name,
            title=make_headline(asked) if isinstance(asked, str) and not trial else None,
            format=NAME,
            outcome=fields.read_outcome(reward),
            score=fields.read_number(reward),
            tags=fields.read_tags(tags),
            grows=bool(root.get("continued_trajectory_ref") or _find_subagents(root)),
        )
    )
    return sort_by_time(run)


def _add(builder: RunBuilder, trajectory: JsonObject, thread: str, prefix: str, names: ThreadNames) -> None:
    add_steps(builder, trajectory, thread, prefix)
    for number, inner in enumerate(trajectory.get("subagent_trajectories") or (), len(trajectory["steps"]) + 1):
        name = names.of((prefix, number), as_text((inner.get("agent") or {}).get("name")) or "agent")
        _add(builder, inner, name, f"{prefix}.{number}", names)


def _locate(file: TraceFile) -> tuple[JsonObject, int, str] | None:
    """Find the first file of this file's run, its number among the parts, and its thread."""
    own = PurePath(file.name).name.removesuffix(".gz")
    for first in dict.fromkeys((f"{own.partition('.')[0]}.json", "trajectory.json")):
        part = root = _read_document(file, first) if first != own else {}
        files: list[tuple[str, str]] = []
        while _is_trajectory(part) and len(files) < _MOST_PARTS:
            files += [(name, name.removesuffix(".json").removeprefix("trajectory.")) for name in _find_subagents(part)]
            files.append((PurePath(as_text(part.get("continued_trajectory_ref"))).name, MAIN_THREAD))
            for number, (name, thread) in enumerate(files, 1):
                if name == own:
                    return root, number, thread
            part = _read_document(file, files[-1][0])
    return None


def _find_subagents(trajectory: JsonObject) -> list[str]:
    results = (
        result for step in trajectory["steps"] for result in (step.get("observation") or {}).get("results") or ()
    )
    references = (reference for result in results for reference in result.get("subagent_trajectory_ref") or ())
    return [PurePath(reference["trajectory_path"]).name for reference in references if reference.get("trajectory_path")]


def _read_trial(file: TraceFile) -> JsonObject:
    """Read the verdict, which Harbor keeps one folder above `agent/trajectory.json`."""
    result = _read_document(file, "../result.json") if file.path and file.path.parent.name == "agent" else {}
    return result if "trial_name" in result else {}


def _read_document(file: TraceFile, name: Json) -> JsonObject:
    other = name and (file.beside(name) or file.beside(f"{name}.gz"))
    return other.sample[0] if other and other.sample else {}
