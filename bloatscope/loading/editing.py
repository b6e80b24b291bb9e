"""Changes the options of stored runs, without their files."""

from __future__ import annotations

from collections.abc import Collection

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.identity.pieces import Piece
from bloatscope.loading.refreshing import Progress, refresh_runs
from bloatscope.store import Store, masking, reads, user
from bloatscope.store.writes import write_runs
from ingest.options import Options

_BATCH_RUNS = 200


def apply_options(store: Store, run_ids: Collection[str], options: Options, progress: Progress | None = None) -> int:
    """Returns how many runs changed. The options stay with the runs through later loads."""
    sealed, waiting, changed = options.seal(), list(run_ids), set[str]()
    with store.postponing_rewrite():
        if sealed.masks:
            # Once it is ordered, masking finishes even if this is interrupted.
            masking.order_masks(store, run_ids, sealed.masks)
            changed.update(refresh_runs(store, run_ids, progress))
        while waiting and sealed != sealed.masks:
            analyser, stored = Analyser.of(store), reads.read_runs(store, waiting[:_BATCH_RUNS])
            pieces = (Piece((both := run.options | sealed).apply(run.run), both, run.origins) for run in stored)
            batch = [analyser.build_rows(new) for new, old in zip(pieces, stored, strict=True) if new.run != old.run]
            with store.writing():
                if reads.read_revisions(store, waiting[:_BATCH_RUNS]) == {run.run.id: run.revision for run in stored}:
                    analyser.mark_outdated(store, batch)
                    changed.update(write_runs(store, batch))
                    # A label's tag would hide the new value.
                    user.remove_label_tags(store, waiting[:_BATCH_RUNS], sealed.tags)
                    del waiting[:_BATCH_RUNS]
            if progress:
                progress(len(run_ids) - len(waiting), len(run_ids))
    return len(changed)


def remove_tags(store: Store, run_ids: Collection[str], keys: Collection[str]) -> None:
    """Removes tags, whether the log, an option or a label gave them. A reload does not bring them back."""
    apply_options(store, run_ids, Options(tags=dict.fromkeys(keys, "")))
