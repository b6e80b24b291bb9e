"""Finds a successful try at the task that a run failed."""

from __future__ import annotations

from bloatscope.store.cohorts import TASK_TAGS
from bloatscope.store.demo import IS_DEMO
from bloatscope.store.gate import Store
from bloatscope.store.memory import remembered
from bloatscope.text.terms import extract_terms, is_figure
from ingest.model import Kind, Role, Run

_TELLING_TERMS = 6
_OWN = f"""
    SELECT outcome, model, origin, name, title, calls, block_ids, instructions,
           [{TASK_TAGS}] AS task, {IS_DEMO} AS demo
    FROM runs JOIN (SELECT run_id, block_ids, instructions FROM stored_runs WHERE run_id = $run) USING (run_id)
    WHERE run_id = $run
"""
_BEST = f"""
    WITH tried AS (
        SELECT run_id, model, origin, calls FROM runs
        WHERE outcome = 'success' AND {IS_DEMO} = $demo AND ({{same_task}})
    )
    SELECT run_id FROM tried JOIN (SELECT run_id, block_ids, instructions FROM stored_runs) USING (run_id)
    WHERE origin = $origin OR NOT $is_number
        OR 2 * len(list_intersect(instructions, $instructions)) >= greatest(len(instructions), len($instructions))
    ORDER BY model IS NOT DISTINCT FROM $model DESC, origin = $origin DESC,
             len(list_intersect(block_ids, $block_ids)) DESC, abs(calls - $calls), run_id
    LIMIT 1
"""
_ASKED_ALIKE = "name = $name OR run_id IN (SELECT run_id FROM stored_runs WHERE list_has_all(block_ids, $asked))"


def find_counterpart(store: Store, run: Run) -> str | None:
    """Return the id of the likest run that succeeded at the same task, if this one failed and there is one.

    A task is known by its tags, or else by the user's request or the run's own name.
    """
    return _find_counterpart(store, run.id, tuple(_find_request(run)))


@remembered
def _find_counterpart(store: Store, run_id: str, request: tuple[int, ...]) -> str | None:
    own = next(iter(store.rows(_OWN, {"run": run_id})), None)
    if own is None or own["outcome"] != "failure":
        return None
    task, sample, domain = own["task"]
    values = {name: own[name] for name in ("demo", "origin", "model", "calls", "block_ids", "instructions")}
    # Any benchmark has a task 7, so a bare number holds only within a file or under like instructions.
    values["is_number"] = bool(task and task.isdecimal() and not (sample or domain))
    if task:
        same_task = f"[{TASK_TAGS}] IS NOT DISTINCT FROM $task"
        values["task"] = own["task"]
    else:
        same_task = _ASKED_ALIKE
        asked = [block_id for at in request for block_id in own["block_ids"][at : at + 1]]
        values |= {"name": None if own["title"] else own["name"], "asked": asked or [-1]}
    return next((row["run_id"] for row in store.rows(_BEST.format(same_task=same_task), values)), None)


def _find_request(run: Run) -> list[int]:
    """Return the position of the first user message that is more than a greeting, or failing that, of them all."""
    said = [at for at, block in enumerate(run.blocks) if block.role is Role.USER and block.kind is Kind.TEXT]
    for at in said:
        if len(terms := extract_terms(run.blocks[at].text)) >= _TELLING_TERMS or any(map(is_figure, terms)):
            return [at]
    return said
