"""Works out which runs the pieces of a load, and the stored runs that they are linked to, make."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bloatscope.loading.identity.forks import count_calls_once
from bloatscope.loading.identity.joining import find_conflict, is_version, merge_pieces, name_run, replace_version
from bloatscope.loading.identity.keeping import infer_options, spread_masks
from bloatscope.loading.identity.links import find_pairs, list_claims, list_links
from bloatscope.loading.identity.pieces import Piece, ResolvedRun, assemble_piece
from bloatscope.loading.identity.regrouping import regroup_calls
from ingest.conflicts import find_clash
from ingest.errors import Problem
from ingest.identity import Links, vary_id
from ingest.linking import LinkedGroups
from ingest.options import Options


@dataclass
class Resolution:
    runs: list[ResolvedRun] = field(default_factory=list)
    notices: list[Problem] = field(default_factory=list)


def resolve_pieces(
    stored: Sequence[Piece], arrived: Sequence[Piece], links: Sequence[Links], given: Options
) -> Resolution:
    """Makes runs of the pieces.

    `arrived` is in the order of loading, as are its `links`. `given` are the options just named, sealed.
    """
    pieces, resolution = [*stored, *arrived], Resolution()
    taken = {piece.run.id for piece in stored}
    families = LinkedGroups(range(len(pieces)))
    for pair in find_pairs([*map(list_links, stored), *links]):
        families.tie(pair)
    for family in families.list_members().values():
        members = [pieces[at] for at in family]
        # A family may reuse its own ids. The set changes in place, since a load can have thousands of families.
        own = taken & {piece.run.id for piece in members}
        taken -= own
        runs = _Family(members, given, resolution.notices).resolve(taken)
        taken |= own | {run.id for run in runs}
        resolution.runs += runs
    return resolution


class _Family:
    """Pieces that are linked, the stored ones first."""

    def __init__(self, pieces: list[Piece], given: Options, notices: list[Problem]) -> None:
        self._pieces, self._given, self._notices = pieces, given, notices
        self._runs: dict[ResolvedRun, None] = {}
        self._by_key: dict[str, list[ResolvedRun]] = defaultdict(list)

    def resolve(self, taken: Collection[str]) -> list[ResolvedRun]:
        if len(self._pieces) == 1 or not any(piece.source for piece in self._pieces):
            return list(map(ResolvedRun.of, self._pieces))
        self._keep_options()
        named = {claim for piece in self._pieces if not piece.run.inferred for claim in list_claims(piece.run)}
        inferred = [piece for piece in self._pieces if piece.run.inferred and named.isdisjoint(list_claims(piece.run))]
        unknown, to_regroup = [], set(inferred)
        for piece in (piece for piece in self._pieces if piece not in to_regroup):
            if piece.source is None:
                self._add(ResolvedRun.of(piece))
            elif self._find(list_claims(piece.run)):
                self._join_by_id(piece)
            else:
                unknown.append(piece)
        # Only now is it known which of the stored runs their files still hold.
        for piece in unknown:
            self._join_by_name(piece)
        runs = list(self._runs)
        if any(piece.source for piece in inferred):
            runs += regroup_calls(inferred, self._given, {*taken, *(run.id for run in runs)})
        else:
            runs += map(ResolvedRun.of, inferred)
        runs = count_calls_once(runs, self._given)
        for run in runs:
            if run.piece not in run.members:
                run.piece.run = run.piece.options.apply(run.piece.run)
        return runs

    def _keep_options(self) -> None:
        by_call = {piece.run.calls[0].id: piece for piece in self._pieces if piece.source is None and piece.run.calls}
        masked = [piece for piece in self._pieces if piece.options.masks]
        for piece in (piece for piece in self._pieces if piece.source):
            spread_masks(piece, masked)
            if piece.run.inferred and (stored := by_call.get(piece.run.calls[0].id)):
                infer_options(stored, piece)

    def _add(self, run: ResolvedRun) -> None:
        self._runs[run] = None
        for key in (*list_claims(run.piece.run), f"name {run.piece.run.name}"):
            self._by_key[key].append(run)

    def _find(self, keys: Iterable[str]) -> list[ResolvedRun]:
        return [
            run for run in dict.fromkeys(run for key in sorted(keys) for run in self._by_key[key]) if run in self._runs
        ]

    def _join_by_id(self, piece: Piece) -> None:
        candidates = self._find(list_claims(piece.run))
        conflicts = {run: self._find_conflict(run, piece) for run in candidates}
        # Of the runs that share one id, it joins one: that of its file and its calls, or else the latest.
        ids = {call.id for call in piece.run.calls}
        chosen: dict[str, ResolvedRun] = {}
        for run in sorted(
            (run for run in candidates if not conflicts[run]),
            key=lambda run: (
                any(call.id in ids for call in run.piece.run.calls),
                piece.shares_origin(run.piece),
                len(piece.run.tags.items() & run.piece.run.tags.items()),
                piece.run.outcome is run.piece.run.outcome,
            ),
        ):
            chosen[min(list_claims(run.piece.run) & list_claims(piece.run))] = run
        if chosen:
            self._join(list(dict.fromkeys(chosen.values())), piece)
            return
        cause = (
            f"run {piece.run.name} is kept apart from another with the same id, because of {conflicts[candidates[0]]}"
        )
        self._notices.append(Problem(piece.run.origin, cause, refused=False))
        run_id, used = piece.run.id, {run.id for run in candidates}
        while run_id in used:
            run_id = vary_id(run_id, run_id, piece.run.calls[0].id if piece.run.calls else "")
        self._add(ResolvedRun(Piece(replace(piece.run, id=run_id), piece.options, piece.origins), [piece]))

    def _find_conflict(self, run: ResolvedRun, piece: Piece) -> str | None:
        if piece.is_other_arm(run.piece) and not piece.run.grows:
            return f"its tag {find_clash(piece.options.tags, run.piece.run.tags)}"
        return find_conflict(run.piece, piece) if piece.run.grows else None

    def _join_by_name(self, piece: Piece) -> None:
        versions = (
            run
            for run in self._find([f"name {piece.run.name}"])
            if not any(piece.source in old.held_by or (old.source and old.shares_origin(piece)) for old in run.members)
            and is_version(run.piece, piece)
        )
        same_id = self._find(list_claims(piece.run))
        if version := next((run for run in versions if run not in same_id), None):
            self._join([version, *(run for run in same_id if piece.run.grows)], piece)
        elif same_id:
            self._join_by_id(piece)
        else:
            self._add(ResolvedRun.of(piece))

    def _join(self, runs: list[ResolvedRun], piece: Piece) -> None:
        pieces = [*(run.piece for run in runs), piece]
        infer_options(pieces[0], piece)
        merged = merge_pieces(pieces) if piece.run.grows else replace_version(pieces[0], piece)
        # A trace that turns out to be part of a session takes the session's id.
        absorbed = {claim for part in pieces if part.run.grows for claim in part.run.absorbs}
        keeps_id = any(list_claims(piece.run).isdisjoint(list_claims(run.piece.run)) for run in runs)
        named = next((part for part in pieces if keeps_id or part.run.id not in absorbed), pieces[0])
        members = [*(member for run in runs for member in run.members), piece]
        for run in runs:
            del self._runs[run]
        self._add(ResolvedRun(assemble_piece(name_run(merged, named.run, pieces), members, self._given), members))
