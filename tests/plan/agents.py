"""Runs of invented agents, each of which has one known way to save money."""

import json
import random

from bloatscope.experiments.plan import planning
from bloatscope.experiments.plan.report import describe_plan
from tests.support.runs import assistant, system, tool, tool_turn, user

RULES = " ".join(f"Aisle {number} holds shelf {number * 7}." for number in range(160))
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "jetty", "knoll", "ledge"]


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def make_run(name, turns, tools=(), agent="shop", **fields):
    """`turns` holds a tool's name, its arguments and its result for each step."""
    steps = [message for at, turn in enumerate(turns) for message in tool_turn(*turn, f"{name}-{at}")]
    messages = [system(RULES), user(f"Please see to ticket {name}."), *steps, assistant("It is done.")]
    run = {"id": name, "model": "gpt-4.1", "messages": messages, "metadata": {"agent": agent}}
    return run | ({"tools": list(tools)} if tools else {}) | fields


def lean(number, **fields):
    """Nothing in it can be saved."""
    return make_run(f"lean-{number}", [("ping", {"host": f"h{number}"}, "up")], **fields)


def spaced(number, **fields):
    """Its results are indented JSON."""

    def rows(step):
        return json.dumps([{"bin": f"B{number}-{step}-{row}", "units": row} for row in range(30 + number)], indent=4)

    turns = [("list_bins", {"after": f"B{number}-{step - 1}-3", "units": 3}, rows(step)) for step in range(3)]
    return make_run(f"spaced-{number}", turns, **fields)


def overequipped(number, calls="ping", **fields):
    """It is offered two tools that it does not call."""
    tools = [tool(name, prose(name, 400), host="string") for name in ("ping", "reboot", "wipe")]
    return make_run(f"equipped-{number}", [(calls, {"host": f"h{number}"}, "up")], tools, **fields)


def verbose(number, quoted="payment", tool_name="get_order", **fields):
    """It uses one field of a result that has a long one too."""
    order = {"payment": f"PAY-{9000 + number}", "voucher": f"VOU-{7000 + number}", "audit": prose(number, 900)}
    turns = [(tool_name, {"order": f"A-{number}"}, json.dumps(order, separators=",:"))]
    return make_run(f"verbose-{number}", [*turns, ("refund", {"with": order[quoted]}, "ok")], **fields)


def read_plan(store, *where):
    return planning.read_plan(store, planning.choose_runs(store, where), where)


def work_out(store, *where, runs_per_month=None):
    plan = read_plan(store, *where)
    planning.update_plan(store, plan, plan.stale, lambda *_: None)
    return describe_plan(plan, runs_per_month)
