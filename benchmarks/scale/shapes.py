"""The rows about shapes whose cost could grow faster than their size. All are CPU time within this process."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import bloatscope
from benchmarks.scale import workload
from benchmarks.scale.bench import Bench, Result
from bloatscope.loading.inbox import Inbox
from bloatscope.proxy.recorder import Recorder
from bloatscope.proxy.spool import Spool
from bloatscope.store import Store
from ingest.jsonio import JsonObject, dump_bytes
from ingest.options import Options

_CHAT_TURNS = 5
_ENOUGH_SECONDS = 20
_Make = Callable[[int], list[JsonObject]]
_Work = Callable[[list[JsonObject]], object]
_Send = Callable[[Store, list[JsonObject], list[range]], Iterator[None]]
"""Stores the calls, some at a time, and yields after each lot."""


def ten_times(bench: Bench) -> Iterator[Result]:
    shapes: list[tuple[str, _Make, int, _Work]] = [
        ("One record polled {:,} times against {:,}", _poll_record, bench.runs // 2, bloatscope.analyse),
        ("One value corrected {:,} times against {:,}", _correct_value, bench.runs // 10, bloatscope.analyse),
        ("{:,} chats open at once, with no run id, against {:,}", _open_chats, bench.runs // 5, bloatscope.read),
    ]
    for what, make, size, work in shapes:
        work(make(3))
        few, many = (_time_afresh(work, make, count, bench.repeats) for count in (size, 10 * size))
        yield _ratio(what.format(10 * size, size), many, few, 12)


def one_more_call(bench: Bench) -> Iterator[Result]:
    for name, send in (("live span", _send_spans), ("proxied call", _send_through_spool)):
        short, long = (_time_each_call(bench, send, calls) for calls in (40, 400))
        yield _ratio(f"One more {name} in a run of 400 calls against 40", long, short, 2)


def _time_each_call(bench: Bench, send: _Send, size: int) -> float:
    """The mean while the run grows by a tenth, which includes one whole analysis."""
    calls = list(workload.long_log(bench.sources, size + 1 + size // 10))
    lots = [range(size), *(range(at, at + 1) for at in range(size, len(calls)))]
    with TemporaryDirectory() as folder:
        store = Store(Path(folder) / "store.duckdb")
        times = [process_time() for _ in send(store, calls, lots)]
        if store.rows("SELECT calls FROM runs") != [{"calls": len(calls)}]:
            raise RuntimeError("The calls did not become one run.")
    return (times[-1] - times[1]) / len(times[2:])


def _send_spans(store: Store, calls: list[JsonObject], lots: list[range]) -> Iterator[None]:
    inbox = Inbox(store, Options())
    for lot in lots:
        inbox.accept(workload.wrap_spans([workload.make_span(calls[at], 0, at) for at in lot]))
        inbox.catch_up()
        yield


def _send_through_spool(store: Store, calls: list[JsonObject], lots: list[range]) -> Iterator[None]:
    with closing(Spool.create(store.path, Options())) as spool:
        recorder = Recorder(store, spool)
        for lot in lots:
            for at in lot:
                spool.add(dump_bytes(calls[at]) + b"\n")
            recorder.catch_up()
            yield


def _poll_record(count: int) -> list[JsonObject]:
    messages: list[JsonObject] = [{"role": "user", "content": "Watch job J-17."}]
    function = {"name": "get_job", "arguments": '{"job_id": "J-17"}'}
    for step in range(count):
        job = {"job_id": "J-17", "rows": (rows := 100 * count + 7 * step), "state": ("busy", "idle")[step % 2]}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{step}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{step}", "content": json.dumps(job)},
            {"role": "assistant", "content": f"Job J-17 is at {rows} rows."},
        ]
    return messages


def _correct_value(count: int) -> list[JsonObject]:
    return [
        {"role": role, "content": text.format(100 * count + 7 * step)}
        for step in range(count)
        for role, text in (("user", "Sorry, change the budget to ${}."), ("assistant", "The budget is now ${}."))
    ]


def _open_chats(count: int) -> list[JsonObject]:
    """All open with the same greeting, and each takes a turn before any takes its next."""
    records: list[JsonObject] = []
    chats = [[{"role": "system", "content": "You help with orders."}] for _ in range(count)]
    for turn in range(_CHAT_TURNS):
        for number, chat in enumerate(chats):
            order = f"{count}-{number}-{turn}"
            chat.append({"role": "user", "content": f"Where is order {order}?" if turn else "Hi"})
            reply = {"role": "assistant", "content": "It has been sent. Anything else?" if turn else "How can I help?"}
            request = {"model": "gpt-4.1", "messages": list(chat)}
            response = {"choices": [{"message": reply}]}
            records.append({"timestamp": 1_780_000_000 + len(records), "request": request, "response": response})
            chat.append(reply)
    return records


def _time_afresh(work: _Work, make: _Make, size: int, repeats: int) -> float:
    """Returns the median. Each input is one item longer than the last, so that it shares no text with it."""
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < _ENOUGH_SECONDS:
        source, start = make(size + len(seconds)), process_time()
        work(source)
        seconds.append(process_time() - start)
    return median(seconds)


def _ratio(what: str, seconds: float, base: float, most: float) -> Result:
    return Result(what, seconds / base, "×", most, f"{seconds:.2f} s against {base:.2f} s of CPU")
