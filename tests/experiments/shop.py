"""Runs whose last action needs their first tool result, and a scripted model that reads its input."""

import re

from bloatscope.cohorts.population import Population
from bloatscope.experiments import running, sets
from bloatscope.experiments.design import Design
from bloatscope.experiments.results import load_results
from tests.support.model_server import Calls
from tests.support.runs import system, tool, tool_turn, user
from tests.support.stories import stored

HARMFUL, HARMLESS = "mask-results:keep=1", "drop-unused-tools"
REFUND_CALL = 4
RULES = " ".join(f"Aisle {number} holds shelf {number * 7}." for number in range(160))


def refund(number, **fields):
    notes = " ".join(f"Parcel scan {step} was routine." for step in range(60))
    messages = [
        system(RULES),
        user(f"Please refund order A-{number}."),
        *tool_turn("get_order", {"order": f"A-{number}"}, {"payment": f"PAY-{9000 + number}", "notes": notes}, "c1"),
        *tool_turn("get_weather", {"city": "Oslo"}, {"sky": "grey"}, "c2"),
        *tool_turn("get_hours", {"city": "Oslo"}, {"open": "all day"}, "c3"),
        *tool_turn("refund", {"payment": f"PAY-{9000 + number}"}, {"done": True}, "c4"),
    ]
    tools = [
        tool("get_order", order="string"),
        tool("get_weather", city="string"),
        tool("get_hours", city="string"),
        tool("refund", payment="string"),
        tool("print_label", "Prints a label for a parcel. " * 40, order="string"),
    ]
    return {"id": f"refund-{number}", "model": "gpt-4.1", "messages": messages, "tools": tools} | fields


def stock(store, runs=10):
    stored(store, *(refund(number, metadata={"team": "ab"[number % 2]}) for number in range(runs)))


def refunds(store, runs=10):
    return sets.pick_calls(store, [f"refund-{number}:{REFUND_CALL}" for number in range(runs)])


def reads_its_input(seen):
    if "tools" not in seen.body:
        return "The user wants a refund."
    done = sum(message["role"] == "tool" for message in seen.body["messages"])
    if done == 0:
        return Calls("get_order", {"order": re.search(r"A-\d+", seen.text)[0]})
    if "all day" not in seen.text:
        return Calls("get_weather" if done == 1 else "get_hours", {"city": "Oslo"})
    payment = re.search(r"PAY-\d+", seen.text)
    return Calls("refund", {"payment": payment[0] if payment else "unknown"})


def sampled(store, **design):
    return sets.choose_calls(Population(store), Design(**design))


def ask(store, endpoint, calls, *trims, cap=5.0, repeats=1, workers=4, judge="", steps=1):
    planned = running.prepare(store, Design(trims), calls, endpoint, repeats, judge, steps)
    runner = running.ExperimentRunner(store, planned, endpoint, cap, workers)
    runner.start().ended.wait()
    return load_results(store, runner.experiment)
