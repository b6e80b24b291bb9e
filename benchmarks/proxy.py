"""Measures the delay that the proxy adds to 50 streams at once: python benchmarks/proxy.py [--trim POLICY]

The same load goes straight to a scripted upstream, then through the proxy while it records, then straight again. The
gap between the two direct rounds is the noise. The client, the upstream and the proxy share this machine.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.proxy import ProxyProcess, chat

STREAMS = 50
CALLS = 5
"""In each conversation."""
_THINKING_SECONDS = 0.2
_WORDS, _WORD_SECONDS = 20, 0.025
_RULES = " ".join(f"Rule {number}: a loan of shelf {number} lasts {number % 28} days." for number in range(800))
Timing = tuple[float, float]
"""The seconds until a reply's first event, and until its last."""


def serve_upstream(listener: socket.socket) -> None:
    async def answer(request: web.Request) -> web.StreamResponse:
        await request.read()
        start, response = time.monotonic(), web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for number, event in enumerate(chat(["word "] * _WORDS)[1]):
            await asyncio.sleep(start + _THINKING_SECONDS + number * _WORD_SECONDS - time.monotonic())
            await response.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, sock=listener, print=None, access_log=None)


async def measure(url: str, *, in_step: bool) -> list[Timing]:
    """Hold 50 conversations. In step, their calls all start in the same instant; otherwise they are spread out."""
    timings: list[Timing] = []
    together, chance = asyncio.Barrier(STREAMS), random.Random(0)

    async def converse(session: aiohttp.ClientSession) -> None:
        messages = [{"role": "system", "content": _RULES}]
        await asyncio.sleep(0 if in_step else chance.uniform(0, _THINKING_SECONDS + _WORDS * _WORD_SECONDS))
        for _ in range(CALLS):
            messages.append({"role": "user", "content": f"Is book {uuid.uuid4()} in?"})
            body = json.dumps({"model": "gpt-4.1", "stream": True, "messages": messages}).encode()
            if in_step:
                await together.wait()
            start = time.perf_counter()
            async with session.post(f"{url}/v1/chat/completions", data=body) as reply:
                reply.raise_for_status()
                await reply.content.readline()
                first = time.perf_counter()
                await reply.content.read()
            timings.append((first - start, time.perf_counter() - start))
            messages.append({"role": "assistant", "content": "word " * _WORDS})

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(converse(session) for _ in range(STREAMS)))
    return timings


def measure_both(url: str) -> list[list[Timing]]:
    return [asyncio.run(measure(url, in_step=in_step)) for in_step in (False, True)]


def find_percentile(timings: list[Timing], event: int, percentile: int) -> float:
    return 1e3 * statistics.quantiles([timing[event] for timing in timings], n=100)[percentile - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trim")
    policy = parser.parse_args().trim
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=serve_upstream, args=[listener], daemon=True).start()
    before = measure_both(url)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProxyProcess(url, Path(folder, "store.duckdb"), *(["--trim", policy] if policy else [])) as proxy,
    ):
        relay = psutil.Process(proxy.process.pid)
        idle = sum(relay.cpu_times()[:2])
        proxied = measure_both(proxy.url)
        cpu, stopping = sum(relay.cpu_times()[:2]) - idle, time.monotonic()
        proxy.stop()
        print(
            f"{proxy.output.splitlines()[-1].partition(' in ')[0]}, {time.monotonic() - stopping:.1f} s after SIGTERM."
        )
    after = measure_both(url)
    print(f"The relay took {1e3 * cpu / sum(map(len, proxied)):.1f} ms of CPU for a call of {len(_RULES) // 1000} kB.")
    print(f"{'Added, in ms':<26}{'median':>8}{'p95':>8}{'noise':>8}")
    for name, first, through, second in zip(("Spread out", "In step"), before, proxied, after, strict=True):
        for event, label in enumerate(("first event", "last event")):
            added = [
                find_percentile(through, event, at) - find_percentile(first + second, event, at) for at in (50, 95)
            ]
            noise = abs(find_percentile(first, event, 50) - find_percentile(second, event, 50))
            print(f"{f'{name}, {label}':<26}{added[0]:8.1f}{added[1]:8.1f}{noise:8.1f}")


if __name__ == "__main__":
    main()
