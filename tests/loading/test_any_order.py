"""Whatever the order, split, rotation or repeat of a request log's files, the store ends up the same."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import bloatscope
from bloatscope.loading.loader import load
from bloatscope.store import Store, reads
from tests.support.logs import exchanges, said, written

EXAMPLES = int(os.environ.get("ORDER_EXAMPLES", 8))
NAMES = st.sampled_from(["a.jsonl", "a.1.jsonl", "b.jsonl"])


def build_log(run_ids, timed, opening):
    records = []
    for number in range(3):
        turns = said(*opening, f"Order {number}", "Shall I cancel it?", "Yes", "Done. A receipt?", "Yes", "Sent.")
        start = 1_780_000_000 + number / 10 if timed else None
        records += exchanges(turns, start, run_id=f"r{number}" if run_ids else None)
    return records


def describe(runs, with_ids):
    """What was said in each call of each run. Identical openings are interchangeable, so times are left out."""
    return sorted(
        (
            run.id if with_ids else "",
            [[block.text for block in run.input(call) + run.output(call)] for call in run.calls],
        )
        for run in runs
    )


@pytest.mark.parametrize(
    ("run_ids", "timed", "opening"),
    [(True, True, ()), (True, False, ()), (False, True, ()), (False, False, ()), (False, True, ("Hi", "Hello!"))],
)
def test_the_store_holds_what_one_file_of_the_same_records_would_give(run_ids, timed, opening):
    log = build_log(run_ids, timed, opening)
    pieces = st.lists(st.integers(0, len(log) - 1), min_size=1, max_size=7, unique=True)

    class Loading(RuleBasedStateMachine):
        @initialize()
        def start(self):
            self.folder, self.seen = Path(tempfile.mkdtemp()), set()
            self.store = Store(self.folder / "store.duckdb")

        @rule(files=st.dictionaries(NAMES, pieces, min_size=1, max_size=2))
        def load_files(self, files):
            paths = [written(self.folder / "logs" / name, [log[at] for at in piece]) for name, piece in files.items()]
            assert not load(self.store, paths, quick=True).problems
            self.seen.update(*files.values())

        @invariant()
        def holds_each_record_once(self):
            if self.seen:
                stored = [found.run for found in reads.read_runs(self.store, reads.read_revisions(self.store))]
                whole = bloatscope.read([log[at] for at in sorted(self.seen)])
                assert describe(stored, not opening) == describe(whole, not opening)

        def teardown(self):
            shutil.rmtree(self.folder)

    run_state_machine_as_test(Loading, settings=settings(max_examples=EXAMPLES, stateful_step_count=4))
