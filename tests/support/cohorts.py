"""Small invented runs with known measures, for comparing."""

from random import Random

from bloatscope.cohorts.comparison import compare
from bloatscope.cohorts.grouping import select
from bloatscope.cohorts.population import Population
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.loading.loader import load
from ingest.files import TraceFile
from ingest.options import Options, read_tools_file
from tests.support.runs import assistant, jsonl, shared, system, tool, tool_turn, user


def lookup(name, words, outcome=None, model="gpt-4.1", **tags):
    """Two calls, the second of which carries a tool result of so many words."""
    # Runs with the same number get the same question, so that chance cannot set two groups apart.
    random = Random(name.rpartition("-")[2])
    messages = [
        system("You answer questions about parcels."),
        user(f"Where is parcel {name}?" + " Please hurry." * random.randrange(20)),
        *tool_turn("find_parcel", {"parcel": name}, " ".join(["depot"] * words)),
        assistant("It is at the depot."),
    ]
    tools = [tool("find_parcel", parcel="string"), tool("open_claim", parcel="string")]
    return {"id": name, "model": model, "messages": messages, "tools": tools, "outcome": outcome, "metadata": tags}


def sized(name, tokens, **tags):
    """One call that asks about `name`, and is reported to send so many tokens."""
    request = {"model": "gpt-4.1", "messages": [user(f"Please see to the {name}.")]}
    response = {
        "choices": [{"message": assistant("Done.")}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 2},
    }
    return {"run_id": name, "request": request, "response": response, "metadata": tags}


def planted(runs=25):
    """Failed runs carry about three times the tool result, and are otherwise alike."""
    random = Random(1)
    return [
        lookup(f"{outcome}-{number}", int(words * random.lognormvariate(0, 0.3)), outcome, shift="ab"[number % 2])
        for outcome, words in (("success", 100), ("failure", 300))
        for number in range(runs)
    ]


def confounded():
    """One model both fails more and carries more. Within a model, the outcome makes no difference."""
    random = Random(0)
    return [
        lookup(f"{model}-{number}", words + random.randrange(40), "failure" if number < failures else "success", model)
        for model, words, failures in (("gpt-4.1", 100, 6), ("gpt-4o", 400, 34))
        for number in range(40)
    ]


def stored(store, records):
    assert not load(store, [TraceFile.of("runs.jsonl", jsonl(records))]).problems
    return store


def load_tau2(store, *names):
    for name in names:
        tools = shared(f"corpus/tau2-bench/tools/{name.rpartition('-')[2]}.json")
        load(store, [shared(f"corpus/tau2-bench/{name}.json.gz")], Options(read_tools_file(TraceFile.at(tools))))
    return store


def cohort_of(store, **selection):
    return select(Population(store), CohortSelection(**selection))


def by_metric(cohort):
    return {one.measure.name: one.record() for one in compare(cohort)}
