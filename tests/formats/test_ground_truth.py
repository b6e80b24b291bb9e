"""One conversation, recorded by each real instrumentation, against what the server was sent."""

import pytest

from bloatscope.tokens.ledger import Ledger
from ingest.jsonio import parse_embedded
from ingest.model import Kind
from tests.support.runs import read, shared

TRUTH_OF = {
    "support_genai.json": "support",
    "support_genai.pb": "support",
    "support_genai_details_logs.jsonl": "support",
    "support_genai_legacy_logs.jsonl": "support",
    "support_openinference.json": "support",
    "support_openllmetry.json": "support",
    "support_openllmetry_indexed.json": "support",
    "support_pydantic_ai.json": "support_pydantic_ai",
    "support_double_instrumented.json": "support_pydantic_ai",
    "support_vercel_ai.json": "support_vercel_ai",
    "overflow_openinference.json": "overflow",
}
RECORDS_NO_TOOLS = {"support_genai_legacy_logs.jsonl"}


def inputs(name, *, with_tools):
    runs, problems = read(shared(f"corpus/otlp/{name}"))
    assert not problems
    return [
        [
            (block.kind, block.role, ledger.sources[at], ledger.tool(at), parse_embedded(block.text) or block.text)
            for at in call.positions()
            if (block := ledger.run.blocks[at]).kind is not Kind.TOOL_SCHEMA or with_tools
        ]
        for ledger in map(Ledger, runs)
        for call in ledger.run.calls
    ]


@pytest.mark.parametrize("name", TRUTH_OF)
def test_messages_tools_and_sources_are_those_that_were_sent(name):
    with_tools = name not in RECORDS_NO_TOOLS
    sent = inputs(f"ground_truth/{TRUTH_OF[name]}.jsonl", with_tools=with_tools)
    assert inputs(name, with_tools=with_tools) == sent != []
