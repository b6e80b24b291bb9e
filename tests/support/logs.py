"""Request logs to load, and a way to compare stores."""

import json

from bloatscope.loading.identity.joining import merge_pieces
from bloatscope.loading.identity.pieces import Piece
from bloatscope.store import reads
from tests.support.runs import assistant, jsonl, system, tool, tool_turn, user

_TABLES = ("stored_calls", "stored_findings", "stored_facts", "stored_tools")


def conversation(name, turns=3):
    messages = [system("Look orders up before you answer.")]
    for turn in range(turns):
        messages.append(user(f"Where is order {name}-{turn}?"))
        messages += tool_turn("get_order", {"id": f"{name}-{turn}"}, {"status": "sent"}, f"call-{name}-{turn}")
        messages.append(assistant(f"Order {name}-{turn} was sent."))
    return messages


def transcript(name, turns=1, **fields):
    return {"id": name, "model": "gpt-4.1", "messages": conversation(name, turns), **fields}


def request_log(name, turns=3, start=1_780_000_000, **fields):
    """Two calls a turn."""
    messages = conversation(name, turns)
    tools = [tool("get_order", id="string"), tool("cancel_order", id="string")]
    return [
        {
            "run_id": name,
            "timestamp": start + at,
            "request": {"model": "gpt-4.1", "messages": messages[:at], "tools": tools},
            "response": {"choices": [{"message": message}], "usage": {"prompt_tokens": 90 + 20 * at}},
            **fields,
        }
        for at, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


def interleaved(runs, turns=3, prefix="run"):
    """As a busy server writes them: the runs' lines are mixed."""
    logs = [request_log(f"{prefix}-{number}", turns, 1_780_000_000 + 4 * number) for number in range(runs)]
    return sorted((line for log in logs for line in log), key=lambda line: line["timestamp"])


def otlp_span(trace, number, start, *, session=None, text=None):
    texts = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4.1",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": text or f"Question {number} of trace {trace}",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "An answer",
        **({"session.id": session} if session else {}),
    }
    counts = {"llm.token_count.prompt": 20, "llm.token_count.completion": 2}
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{trace:08x}{number:08x}",
        "name": "chat",
        "startTimeUnixNano": str((1_780_000_000 + start) * 10**9),
        "endTimeUnixNano": str((1_780_000_001 + start) * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in texts.items()]
        + [{"key": key, "value": {"intValue": str(value)}} for key, value in counts.items()],
    }


def otlp_batch(spans, scope="client"):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]}


def written(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(records))
    return path


def column(store, query):
    return [next(iter(row.values())) for row in store.rows(query)]


def contents(store):
    """All that a load leaves in a store, but for when and in which order."""
    with store.reading():
        return {
            "runs": {run_id: reads.read_run(store, run_id) for run_id in reads.read_revisions(store)},
            **{table: store.rows(f"FROM {table} ORDER BY ALL") for table in _TABLES},
        }


def merge(runs):
    return merge_pieces([Piece(run) for run in runs])


def said(*texts):
    return [(user, assistant)[number % 2](text) for number, text in enumerate(texts)]


def chat(turns, topic="a"):
    return said(*(f"{kind} {topic} {turn}" for turn in range(turns) for kind in ("question", "answer")))


def exchanges(messages, start=1_780_000_000, usage=True, **fields):
    """A record for each reply. With `start=None`, they have no times."""
    return [
        {
            **fields,
            "timestamp": start and start + at,
            "request": {"model": "gpt-4.1", "messages": messages[:at]},
            "response": {"choices": [{"message": message}], **({"usage": {"prompt_tokens": 50 * at}} if usage else {})},
        }
        for at, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


def edited(records, old, new):
    return json.loads(json.dumps(records).replace(old, new))


def table(store, query):
    return [tuple(row.values()) for row in store.rows(query)]


def on_disk(store, secret):
    """Whether the store or a side file has it, in its bytes or in any table, where text is compressed."""
    tables = column(store, "SELECT table_name FROM duckdb_tables() WHERE database_name = 'store'")
    files = (file for file in store.path.parent.glob(f"{store.path.name}*") if file.is_file())
    in_bytes = any(secret.encode() in file.read_bytes() for file in files)
    return in_bytes or any(secret in repr(store.rows(f"FROM {name}")) for name in tables)
