"""Every reader on the project's own sample, and on real files where they are present."""

import json

import pytest

from bloatscope.analysis.pipeline import analyse
from ingest.formats import FORMATS
from tests.support.runs import FIXTURES, read, shared

# Each file's calls, and their reported input.
SAMPLES = {
    "aider/chat.history.md": (2, 0),
    "atif/trajectory.json": (2, 145),
    "bedrock/invocations.jsonl": (2, 850),
    "claude-code/session.jsonl": (2, 34_120),
    "cline/api_conversation_history.json": (2, 14_100),
    "codex/rollout.jsonl": (2, 14_090),
    "copilot-cli/events.jsonl": (2, 0),
    "cursor/transcript.jsonl": (2, 0),
    "gemini-cli/session.json": (2, 14_060),
    "gemini-cli/session.jsonl": (2, 14_060),
    "har/capture.har": (1, 95),
    "inspect/log.json": (2, 128),
    "jaeger/trace.json": (2, 200),
    "langchain/messages.json": (2, 300),
    "langchain/state.json": (2, 300),
    "langfuse/trace.json": (2, 200),
    "langsmith/runs.jsonl": (2, 200),
    "litellm/payloads.jsonl": (2, 156),
    "mini-swe-agent/cart-7.traj.json": (2, 94),
    "mlflow/trace.json": (2, 200),
    "openai-batch/joined.jsonl": (1, 95),
    "openai-list/items.json": (2, 0),
    "opencode/export.json": (2, 14_060),
    "openhands/completion.json": (1, 60),
    "openhands/output.jsonl": (2, 190),
    "openhands/sdk-events.json": (2, 1450),
    "otlp/spans.jsonl": (2, 200),
    "phoenix/dataframe.jsonl": (2, 200),
    "pydantic-ai/messages.json": (2, 300),
    "request-log/requests.jsonl": (2, 156),
    "sharegpt/data.json": (2, 0),
    "swe-agent/shop-7.traj": (2, 0),
    "tau-bench/results.json": (2, 0),
    "tau2-bench/results.json": (2, 1860),
    "transcript/chats.jsonl": (3, 0),
    "transcript/chats.parquet": (2, 0),
    "transcript/items.json": (2, 0),
    "transcript/stored-completion.json": (2, 95),
    "transcript/verifiers.jsonl": (2, 0),
}
# Their expected figures take each record or trace for a run, where those of one conversation are one.
JOINED = ["bedrock", "langfuse", "langsmith", "litellm", "mlflow", "otlp", "phoenix"]
OTHERS = ["atif", "chat-jsonl", "claude-code", "codex", "inspect", "mini-swe-agent", "tau-bench", "tau2-bench"]
OTHERS += ["copilot-cli", "gemini-cli", "openhands", "swe-agent"]


def totals(runs):
    calls = [call for run in runs for call in run.calls]
    return len(calls), sum(call.usage.input or 0 for call in calls)


def test_every_reader_has_a_sample():
    assert {name.partition("/")[0] for name in SAMPLES} == {reader.NAME for reader in FORMATS}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_recognised_by_its_content_and_its_counts_add_up(name):
    runs, problems = read((FIXTURES / name).read_bytes(), name="upload")
    assert not problems
    assert {run.format for run in runs} == {name.partition("/")[0]}
    assert totals(runs) == SAMPLES[name]
    for run in runs:
        assert all(sum(count.by_source.values()) == count.input > 0 for count in analyse(run).ledger.counts)


@pytest.mark.parametrize("folder", JOINED + OTHERS)
def test_real_files_have_their_expected_figures(folder):
    listing = shared(f"corpus/{folder}/expected.json")
    for name, expected in json.loads(listing.read_text()).items():
        runs, problems = read(listing.parent / name)
        assert not problems
        assert totals(runs) == (expected["calls"], expected["reported_input_tokens"] or 0), name
        assert folder in JOINED or len(runs) == expected["runs"], name
        assert expected.get("succeeded") in (None, sum(run.outcome == "success" for run in runs)), name
