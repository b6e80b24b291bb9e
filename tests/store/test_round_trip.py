import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bloatscope.analysis.pipeline import analyse
from bloatscope.loading.loader import load
from bloatscope.store import Store, reads
from ingest.dialects.assemble import rebuild
from ingest.files import TraceFile
from tests.store.requests import SHAPES
from tests.support.logs import column, request_log
from tests.support.runs import jsonl, read

_names = count()


@pytest.fixture(scope="module")
def common_store(tmp_path_factory):
    """One for all examples, so that a block which two requests wrongly share is found out."""
    return Store(tmp_path_factory.mktemp("round-trip") / "store.duckdb")


@pytest.mark.parametrize("provider", SHAPES)
@settings(max_examples=8)
@given(data=st.data())
def test_every_request_is_rebuilt_exactly_from_the_store(common_store, provider, data):
    conversations = {
        f"run-{next(_names)}-": bodies for bodies in data.draw(st.lists(SHAPES[provider], min_size=5, max_size=5))
    }
    lines = [
        {"run_id": name, "timestamp": 1_780_000_000 + at, "request": body}
        for name, bodies in conversations.items()
        for at, body in enumerate(bodies)
    ]
    assert load(common_store, [TraceFile.of("log.jsonl", jsonl(lines))]).problems == []
    with common_store.reading():
        for name, bodies in conversations.items():
            run, _ = reads.read_run(common_store, reads.find_run(common_store, name))
            # As text, so that NaN equals NaN and 1 differs from true.
            assert [json.dumps(rebuild(run, call), sort_keys=True) for call in run.calls] == [
                json.dumps(body, sort_keys=True) for body in bodies
            ]


def test_each_distinct_block_is_stored_once(store):
    for name in "ab":
        load(store, [TraceFile.of("log.jsonl", jsonl(request_log(name, turns=4)))])
    two_tools_and_a_system_prompt, own_messages = 3, 4 * 4
    assert column(store, "SELECT count(*) FROM stored_blocks") == [two_tools_and_a_system_prompt + 2 * own_messages]


def test_a_stored_analysis_equals_a_fresh_one(store):
    file = TraceFile.of("log.jsonl", jsonl(request_log("a", metadata={"team": "x"}, reward=0.5)))
    (run_id,) = load(store, [file]).runs
    stored, fresh = (
        reads.read_analysis(store, run_id),
        analyse(read(request_log("a", metadata={"team": "x"}, reward=0.5))[0][0]),
    )
    assert stored.run == fresh.run and stored.facts == fresh.facts
    assert stored.findings == fresh.findings != []
    assert list(stored.ledger.counts) == list(fresh.ledger.counts)
