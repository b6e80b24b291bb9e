"""Text that breaks a tokenizer, a JSON parser or DuckDB is ordinary in logs, and must load whole."""

import base64
import io
import json
import random

import pytest
from PIL import Image

from bloatscope.loading.loader import load
from bloatscope.store import reads
from ingest.dialects.assemble import rebuild
from ingest.files import TraceFile
from ingest.model import Kind
from tests.support.logs import column, otlp_batch, otlp_span, request_log
from tests.support.runs import assistant, jsonl, tool_turn, user

TEXTS = {
    "special token": "before <|endoftext|> after <|im_start|>",
    "a million spaces": "a" + " " * 1_000_000 + "z",
    "one endless word": "ab" * 60_000,
    "half an emoji": "cut here \ud83d",
    "NUL": "a\0b",
    "line separators": "a\u2028b\x85c\rd",
    "SQL": "'); DROP TABLE stored_runs; -- ? $1",
}
RECORDS = {
    "transcript": lambda text: {"id": text[:40], "messages": [user(text), assistant("Seen.")]},
    "request log": lambda text: {"run_id": text[:40], "request": {"messages": [user(text)]}},
    "otlp": lambda text: otlp_batch([otlp_span(1 + len(text), 1, 0, text=text)]),
}


def loaded(store, content):
    report = load(store, [TraceFile.of("log.jsonl", content)])
    assert not report.refused, report.problems
    with store.reading():
        return [reads.read_analysis(store, run_id) for run_id in report.runs]


@pytest.mark.parametrize("shape", RECORDS)
def test_awkward_text_is_stored_and_counted(store, shape):
    texts = [text + "." * place for place, text in enumerate(TEXTS.values())]
    analyses = loaded(store, jsonl(map(RECORDS[shape], texts)))
    assert {analysis.run.blocks[0].text for analysis in analyses} == {t.replace("\ud83d", "\ufffd") for t in texts}
    assert all(analysis.ledger.tokens[0] > 0 for analysis in analyses)


def test_nan_and_half_an_emoji_come_back_as_they_were_sent(store):
    odd = {"value": float("nan"), "most": float("inf"), "name\ud83d": "\ud83d"}
    request = {"messages": [user("\ud83d"), *tool_turn("measure", odd, odd)], "temperature": float("nan")}
    (analysis,) = loaded(store, jsonl([{"request": request, "reward": float("nan"), "metadata": odd}]))
    assert json.dumps(rebuild(analysis.run, analysis.run.call(1)), sort_keys=True) == json.dumps(
        request, sort_keys=True
    )
    assert store.rows("SELECT outcome, score FROM runs") == [{"outcome": None, "score": None}]


def test_a_live_log_ends_in_half_a_line_and_is_completed_later(store):
    content = jsonl(request_log("live"))
    (problem,) = load(store, [TraceFile.of("log.jsonl", content[:-40])]).problems
    assert (problem.line, problem.refused) == (6, False) and column(store, "SELECT calls FROM runs") == [5]
    loaded(store, content)
    assert column(store, "SELECT calls FROM runs") == [6]


def test_a_base64_image_is_not_text(store):
    Image.frombytes("RGB", (256, 256), random.Random(1).randbytes(3 * 256 * 256)).save(png := io.BytesIO(), "png")
    url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    request = {"model": "gpt-4.1", "messages": [user([{"type": "image_url", "image_url": {"url": url}}])]}
    (analysis,) = loaded(store, jsonl([{"request": request}]))
    assert len(url) > 250_000 and len(analysis.run.blocks[0].text) < 100
    assert 85 <= analysis.ledger.count(1).input < 1000
    assert rebuild(analysis.run, analysis.run.call(1)) == request


def test_tool_call_ids_that_repeat_pair_with_the_nearest_call(store):
    turns = [*tool_turn("weather", {}, "Rain", "call_0"), *tool_turn("trains", {}, "Late", "call_0")]
    (analysis,) = loaded(store, jsonl([{"messages": [user("Go?"), *turns, assistant("No.")]}]))
    results = [at for at, block in enumerate(analysis.run.blocks) if block.kind is Kind.TOOL_RESULT]
    assert list(map(analysis.ledger.tool, results)) == ["weather", "trains"]
    assert column(store, "SELECT kind FROM findings") == []
