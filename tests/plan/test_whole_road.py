"""A real framework's agent is recorded, planned for, and run again with the plan's policy."""

import asyncio
import json
import os
import random
import re
import uuid

import pytest

from bloatscope.tokens.text import count_text
from tests.plan.agents import RULES, prose
from tests.support.app import bloatscope
from tests.support.model_server import Raw, model_server
from tests.support.proxy import ProxyProcess

RUNS = 14
# The dollars that gpt-4.1 costs for a million fresh tokens, and for cached ones.
FRESH, CACHED = 2.0, 0.5


def list_parcels(depot: int, page: int) -> str:
    """List one page of the parcels in a depot."""
    draw = random.Random(f"{depot} {page}")
    rows = [
        {"parcel": f"P-{draw.randrange(10**6):06}", "grams": draw.randrange(9000), "route": prose(draw.random(), 2)}
        for _ in range(draw.randrange(15, 40))
    ]
    return json.dumps(rows, indent=2)


def send_flowers(address: str) -> str:
    return "Sent."


send_flowers.__doc__ = prose("flowers", 300)


class BillingProvider:
    """Plays a model that pages through a depot, and bills as OpenAI does, with a prefix cache of its own."""

    def __init__(self):
        self.dollars, self._sent = 0.0, []

    def __call__(self, seen):
        messages = seen.body["messages"]
        pieces = [json.dumps(tool["function"]) for tool in seen.body["tools"]]
        pieces += [m.get("content") or json.dumps(m["tool_calls"][0]["function"]) for m in messages]
        sizes = [count_text(piece) + 4 for piece in pieces]
        shared = max((len(os.path.commonprefix([pieces, earlier])) for earlier in self._sent), default=0)  # noqa: RUF071
        cached = sum(sizes[:shared]) // 128 * 128 if sum(sizes[:shared]) >= 1024 else 0
        self._sent.append(pieces)
        self.dollars += ((sum(sizes) - cached) * FRESH + cached * CACHED) / 1e6

        depot, page = int(re.search(r"\d+", messages[1]["content"])[0]), sum(m["role"] == "tool" for m in messages)
        if page < 3 + depot % 3:
            function = {"name": "list_parcels", "arguments": json.dumps({"depot": depot, "page": page})}
            message = {"tool_calls": [{"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}]}
        else:
            message = {"content": f"The first parcel is {re.search(r'P-[0-9]+', messages[-1]['content'])[0]}."}
        usage = {"prompt_tokens": sum(sizes), "completion_tokens": 20, "total_tokens": sum(sizes) + 20}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        body = {"id": uuid.uuid4().hex, "object": "chat.completion", "created": 1, "model": "gpt-4.1"}
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
        return Raw(200, json.dumps(body | {"choices": [choice], "usage": usage}))


def run_agent(store, depots, *options):
    """Send the agent to each depot through the proxy. Return its answers, and the provider's bill for the input."""
    agents = pytest.importorskip("agents")
    from openai import AsyncOpenAI

    async def visit(url):
        async with AsyncOpenAI(base_url=url, api_key="none") as client:
            model = agents.OpenAIChatCompletionsModel("gpt-4.1", client)
            tools = [agents.function_tool(list_parcels), agents.function_tool(send_flowers)]
            agent = agents.Agent("Clerk", instructions=RULES, tools=tools, model=model)
            config = agents.RunConfig(tracing_disabled=True)
            return [
                (await agents.Runner.run(agent, f"Check depot {n}.", run_config=config)).final_output for n in depots
            ]

    provider = BillingProvider()
    with model_server(provider) as server, ProxyProcess(server.origin, store.path, *options) as proxy:
        return asyncio.run(visit(f"{proxy.url}/v1")), provider.dollars


def test_the_saving_measured_with_the_plans_policy_is_inside_the_plans_range(store, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    answers, before = run_agent(store, range(RUNS))

    policy = tmp_path / "policy.toml"
    planned = bloatscope("plan", "--json", "--save", policy, "--runs-per-month", RUNS)
    assert planned.returncode == 0, planned.stderr
    (agent,) = json.loads(planned.stdout)["agents"]
    assert {"drop-unused-tools:tools=send_flowers", "shrink-results"} <= set(agent["policy"])

    again, after = run_agent(store, range(RUNS), "--trim", str(policy))
    assert again == answers
    share, dollars = agent["saving"]["share"], agent["saving"]["monthly_usd"]
    assert share["high"] - share["low"] < share["estimate"] / 2
    assert share["low"] < 1 - after / before < share["high"]
    assert dollars["low"] < before - after < dollars["high"]
