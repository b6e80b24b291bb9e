"""The calls of an experiment: a seeded sample of a cohort, or a set that was saved and never changes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bloatscope.cohorts.grouping import filter_runs
from bloatscope.cohorts.population import Population
from bloatscope.experiments.design import Design
from bloatscope.store import Store, reads, user
from bloatscope.store.experiments import list_calls
from bloatscope.text.wording import format_count, quote_text
from ingest.errors import Refusal
from ingest.jsonio import digest

_SAVED = "call-set"
_LONGEST_NAME = 80


class CallSet(Struct, frozen=True):
    calls: dict[str, tuple[str, ...]]
    """Call ids by run id. They stay the same when a run grows or is loaded again."""
    origin: str
    """Says where the calls came from, for people."""
    name: str = ""
    version: int = 0

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def size(self) -> int:
        return sum(map(len, self.calls.values()))

    @property
    def members(self) -> set[tuple[str, str]]:
        return {(run_id, call_id) for run_id, call_ids in self.calls.items() for call_id in call_ids}


def make_set(members: Iterable[tuple[str, str]], origin: str) -> CallSet:
    calls: dict[str, list[str]] = defaultdict(list)
    for run_id, call_id in dict.fromkeys(members):
        calls[run_id].append(call_id)
    return CallSet({run_id: tuple(call_ids) for run_id, call_ids in calls.items()}, origin)


def choose_calls(population: Population, design: Design) -> CallSet:
    return load_set(population.store, design.saved_set) if design.saved_set else sample(population, design)


@lru_cache(maxsize=2)
def sample(population: Population, design: Design) -> CallSet:
    """A larger sample holds the smaller one with the same seed, so that growing it reuses what was paid for."""
    matching, _ = filter_runs(population, design.where)
    usable = matching.loc[~matching["unseen"], "run_id"]
    if population.runs.empty:
        raise Refusal("The store has no runs. Load some with `bloatscope load`, or try `bloatscope demo`.")
    if usable.empty:
        raise Refusal("These runs' logs hold no inputs to trim." if len(matching) else "No run passes all the filters.")
    calls = draw_calls(population.store, _shuffle(usable, design)[: design.runs], design)
    origin = f"all {format_count(len(usable), 'run')}" if len(usable) > 1 else "the one run"
    if len(calls) < len(usable):
        origin = f"a random {len(calls):,} of the {format_count(len(usable), 'run')}"
    only = f" with {', '.join(design.where)}" if design.where else ""
    return CallSet(calls, origin + only)


def draw_calls(store: Store, run_ids: Iterable[str], design: Design) -> dict[str, tuple[str, ...]]:
    """Draw some answered calls from each run."""
    answered: dict[str, list[str]] = {run_id: [] for run_id in run_ids}
    for row in list_calls(store, answered):
        answered[row["run_id"]] += [row["call_id"]] if row["answered"] else []
    return {run_id: tuple(_shuffle(ids, design, run_id)[: design.calls]) for run_id, ids in answered.items()}


def _shuffle(ids: Iterable[str], design: Design, salt: str = "") -> list[str]:
    return sorted(ids, key=lambda name: digest(f"{design.seed} {salt} {name}"))


def pick_calls(store: Store, spellings: Sequence[str]) -> CallSet:
    """Make a set from calls that are each spelled RUN:N."""
    members = []
    for spelling in spellings:
        run, _, number = spelling.rpartition(":")
        if not (run and number.strip().isdecimal()):
            raise Refusal(f"{quote_text(spelling)} is not RUN:N, a run and the number of one of its calls.")
        rows = list_calls(store, [reads.find_run(store, run)])
        row = next((row for row in rows if str(row["call"]) == number.strip().lstrip("0")), None)
        if row is None:
            raise Refusal(f"There is no call {number} in {run}: it has {format_count(len(rows), 'call')}.")
        if not row["answered"]:
            raise Refusal(f"The log lacks the input or the reply of call {number} in {run}.")
        members.append((row["run_id"], row["call_id"]))
    return make_set(members, "calls that were picked one by one")


def keep_stored(store: Store, wanted: CallSet) -> CallSet:
    """Drop the runs and calls that have since left the store."""
    stored = {(row["run_id"], row["call_id"]) for row in list_calls(store, wanted.calls)}
    runs = {run_id for run_id, _ in stored}
    calls = {
        run_id: tuple(call_id for call_id in call_ids if (run_id, call_id) in stored)
        for run_id, call_ids in wanted.calls.items()
        if run_id in runs
    }
    if not calls:
        raise Refusal("None of these runs is in the store any more.")
    return replace(wanted, calls=calls)


def list_recorded_models(store: Store, calls: CallSet) -> list[str]:
    """List the models that made these calls, the commonest first."""
    members = calls.members
    models = Counter(
        row["model"] for row in list_calls(store, calls.calls) if (row["run_id"], row["call_id"]) in members
    )
    return [model for model, _ in models.most_common() if model]


def save_set(store: Store, name: str, calls: CallSet) -> CallSet:
    """Save the calls. Under a name that is taken, other calls become its next version."""
    name = name.strip()
    if not name or "@" in name or len(name) > _LONGEST_NAME or not name.isprintable():
        raise Refusal(f"Give the set a name of 1 to {_LONGEST_NAME} characters, without @.")
    with store.writing():
        versions = _list_versions(store, name)
        if versions and (versions[-1].members, set(versions[-1].calls)) == (calls.members, set(calls.calls)):
            return versions[-1]
        name, version = (versions[-1].name, versions[-1].version + 1) if versions else (name, 1)
        saved = replace(calls, name=name, version=version)
        user.save(store, _SAVED, saved.label, msgspec.to_builtins(saved))
    return saved


def list_sets(store: Store) -> list[CallSet]:
    """List every version of every set, the newest first."""
    return [msgspec.convert(item.body, CallSet) for item in user.list_saved(store, _SAVED)]


def load_set(store: Store, label: str) -> CallSet:
    """Load NAME@VERSION, or the latest version of NAME."""
    name, _, version = (part.strip() for part in label.partition("@"))
    versions = _list_versions(store, name)
    if not versions:
        names = ", ".join(dict.fromkeys(one.name for one in list_sets(store)))
        raise Refusal(f"No set of calls is saved as {quote_text(name)}. Saved: {names or 'none'}.")
    if found := [one for one in versions if version.lower().lstrip("v") in ("", str(one.version))]:
        return found[-1]
    raise Refusal(f"{quote_text(name)} has no version {quote_text(version)}. Its latest is {versions[-1].version}.")


def _list_versions(store: Store, name: str) -> list[CallSet]:
    named = (one for one in list_sets(store) if one.name.casefold() == name.casefold())
    return sorted(named, key=lambda one: one.version)
