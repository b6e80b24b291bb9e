"""Says which runs to look at and how to group them, for a URL, a command line or a saved cohort."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec

from bloatscope.store import Store, user
from ingest.errors import Refusal

_SAVED = "cohort"


class CohortSelection(msgspec.Struct, frozen=True, omit_defaults=True):
    by: str = "outcome"
    groups: tuple[str, ...] = ()
    """Values of `by`. The others are set against the first. Empty for the commonest values."""
    where: tuple[str, ...] = ()
    """Each is K=V. A run must match every key, in any one of that key's values."""
    within: tuple[str, ...] = ()
    """Fields in which runs must be alike to be compared."""
    paired: bool = True
    """Whether runs are also paired by task, where most have a partner."""

    @classmethod
    def from_query(cls, values: Callable[[str], Sequence[str]]) -> CohortSelection:
        by, groups, where, within, paired = (tuple(dict.fromkeys(filter(None, values(name)))) for name in cls().query())
        return cls(by[-1] if by else "outcome", groups, where, within, "no" not in paired)

    def query(self) -> dict[str, str | list[str]]:
        lists = {"group": list(self.groups), "where": list(self.where), "within": list(self.within)}
        return {"by": self.by, **lists, "paired": [] if self.paired else ["no"]}


def save_cohort(store: Store, name: str, selection: CohortSelection) -> None:
    if not name.strip():
        raise Refusal("Give the cohort a name.")
    user.save(store, _SAVED, name.strip(), msgspec.to_builtins(selection))


def forget_cohort(store: Store, name: str) -> None:
    user.forget(store, _SAVED, name)


def read_cohorts(store: Store) -> dict[str, CohortSelection]:
    return {item.id: msgspec.convert(item.body, CohortSelection) for item in user.list_saved(store, _SAVED)}


def read_cohort(store: Store, name: str) -> CohortSelection:
    cohorts = read_cohorts(store)
    if name not in cohorts:
        raise Refusal(f"No cohort is saved as {name!r}. Saved: {', '.join(cohorts) or 'none'}.")
    return cohorts[name]
