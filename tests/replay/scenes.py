"""Short ways to get a call to replay."""

import json
from functools import cache

from bloatscope.analysis.pipeline import analyse
from bloatscope.demo import INCIDENTS, build_incident_file
from bloatscope.providers.sender import ModelRequest, Sender
from bloatscope.replay.assembly import Replay
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.runner import ReplayRunner, begin_trial
from bloatscope.trims.context import CallContext
from ingest.model import Usage
from ingest.reading import read_runs
from tests.support.model_server import Calls
from tests.support.runs import analysed, assistant

OLD_ADDRESS, NEW_ADDRESS = "14 Alder Road, Leeds LS6 2QT", "7 Priory Gardens, York YO24 4BN"


@cache
def incident(name):
    number = next(incident.call for incident in INCIDENTS if incident.name == name)
    return CallContext(analyse(next(read_runs(build_incident_file(name)))), number)


def last_call(messages, reply=None, **transcript):
    analysis = analysed([*messages, reply or assistant("Done.")], **transcript)
    return CallContext(analysis, len(analysis.run.calls))


def planned(context, *trims, endpoint=None, **by_hand):
    return Plan(context, Recipe(trims, **by_hand), endpoint)


def contents(side):
    return [message.get("content") for message in side.request["messages"]]


def text_of(side):
    return "\n".join(block.text for block in side.blocks)


def make_runner(context, server, *trims, store=None, cap=5.0, workers=4, judge="says-anything", steps=1, **settings):
    endpoint = settings.pop("endpoint", None) or server.endpoint(**settings)
    plan = Replay(store, context, Recipe(trims), steps=steps).make_plan(endpoint)
    trial = begin_trial(plan, endpoint.label, judge, steps=steps)
    return ReplayRunner(plan, Sender(endpoint, cap=cap, workers=workers), trial, store)


def send(endpoint, body):
    answers = []
    Sender(endpoint).send([ModelRequest(body, Usage(input=10, output=10), answers.append)])
    return answers[0]


def ships_to_the_first_address(seen):
    address = OLD_ADDRESS if OLD_ADDRESS in seen.text else NEW_ADDRESS
    return Calls("create_shipment", {"order_id": "FW-48213", "sku": "LMP-220-BRS", "address": address})


def ships_and_confirms(seen):
    """Ship the lamp, and then tell the user whatever id the tool returned."""
    last = seen.body["messages"][-1]
    if last["role"] != "tool":
        return ships_to_the_first_address(seen)
    return f"Your lamp is on its way as shipment {json.loads(last['content'])['shipment_id']}."
