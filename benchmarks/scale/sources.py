"""The conversations that workloads are made from."""

from __future__ import annotations

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

from bloatscope.demo import population
from ingest.jsonio import JsonObject

_TAU2_RESULTS = {"gpt-4.1-retail": "retail", "gpt-4.1-airline": "airline", "gpt-4o-airline": "airline"}


@dataclass(frozen=True)
class SourceRun:
    model: str
    domain: str
    policy: str
    tools: list[JsonObject]
    log: list[JsonObject]
    """Messages in tau2-bench's shape."""
    reward: float


def tau2_runs(folder: Path) -> list[SourceRun]:
    runs = []
    for name, domain in _TAU2_RESULTS.items():
        results = json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes()))
        model, policy = name.removesuffix(f"-{domain}"), results["info"]["environment_info"]["policy"]
        tools = json.loads((folder / "tools" / f"{domain}.json").read_text(encoding="utf-8"))
        for run in results["simulations"]:
            runs.append(SourceRun(model, domain, policy, tools, run["messages"], run["reward_info"]["reward"]))
    return runs


def demo_runs() -> list[SourceRun]:
    """Invented, and shorter than the real ones, but in every checkout."""
    calls: dict[str, list[JsonObject]] = {}
    for record in population.build_records():
        calls.setdefault(record["run_id"], []).append(record)
    return [_demo_run(records) for records in calls.values()]


def _demo_run(records: list[JsonObject]) -> SourceRun:
    request, usages = records[-1]["request"], (record["response"]["usage"] for record in records)
    system, *messages = request["messages"]
    log = [
        {
            "role": message["role"],
            "content": message["content"],
            "id": message.get("tool_call_id"),
            "usage": next(usages) if message["role"] == "assistant" else None,
            "tool_calls": [
                {"id": call["id"], **call["function"], "arguments": json.loads(call["function"]["arguments"])}
                for call in message.get("tool_calls", ())
            ],
        }
        for message in (*messages, records[-1]["response"]["choices"][0]["message"])
    ]
    reward = float(records[-1]["outcome"] == "success")
    return SourceRun(request["model"], "shop", system["content"], request["tools"], log, reward)
