"""Writes a small store in the current format, for tests of later migrations: python -m scripts.store_fixture

Once a format has been released, its fixture must never be made again.
"""

import lzma
import tempfile
from pathlib import Path

from bloatscope.loading.loader import load
from bloatscope.store import Store, migrations, reads, user
from ingest.files import TraceFile
from ingest.model import Outcome
from tests.support.logs import request_log
from tests.support.runs import ROOT, jsonl
from tests.support.stories import cancellation


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store.duckdb"))
        load(
            store, [TraceFile.of("a.jsonl", jsonl([cancellation()])), TraceFile.of("b.jsonl", jsonl(request_log("b")))]
        )
        run_id = reads.find_run(store, "cancellation")
        user.set_labels(store, {run_id: user.Label(Outcome.FAILURE, tags={"team": "bookings"})})
        user.save(store, "note", "1", "kept", run_id)
        store.order_rewrite()
        target = ROOT / "tests" / "store" / f"format-{migrations.FORMAT}.duckdb.xz"
        target.write_bytes(lzma.compress(store.path.read_bytes()))


if __name__ == "__main__":
    main()
