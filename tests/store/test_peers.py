import pytest

from bloatscope.analysis.findings import group_findings
from bloatscope.analysis.findings.model import Harm
from bloatscope.store import reads, user
from bloatscope.store.peers import group_agents, read_peer_usage
from bloatscope.views.peer_findings import weigh_unused_tools
from tests.support.findings import prose
from tests.support.runs import assistant, system, tool, tool_turn
from tests.support.runs import user as asks
from tests.support.stories import stored

TOOLS = ("find", "refund", "escalate", "archive", "export", "audit")


def run(name, *calls, prompt="shop", tools=TOOLS, **fields):
    messages = [system(f"{prose(prompt, 200)} The customer is {name}."), asks(f"Help {name}.")]
    for called in calls:
        messages += tool_turn(called, {"name": name}, "ok", called)
    messages.append(assistant("Goodbye."))
    return {"id": name, "model": "gpt-4.1", "tools": list(map(tool, tools)), "messages": messages, **fields}


def grouping(store):
    names = {row["run_id"]: row["name"] for row in store.rows("SELECT run_id, name FROM runs")}
    return sorted("".join(sorted(map(names.get, agent.run_ids))) for agent in group_agents(store))


def weighed(store, name):
    run_id = reads.find_run(store, name)
    return weigh_unused_tools(reads.read_analysis(store, run_id), read_peer_usage(store, run_id)).findings


def test_an_agent_is_a_tag_or_else_nearly_the_same_tools_and_instructions(store):
    alike = [run("a"), run("b"), run("c", tools=(*TOOLS, "extra"))]
    apart = [run("d", prompt="bank"), run("e", tools=("find", "fly"))]
    tagged = [
        run("f", metadata={"agent": "x"}),
        run("g", prompt="bank", tools=("fly",), metadata={"service.name": "x"}),
    ]
    stored(store, *alike, *apart, *tagged, run("h", metadata={"service.name": "unknown_service:python"}))
    assert grouping(store) == ["abch", "d", "e", "fg"]
    user.set_labels(store, {reads.find_run(store, "e"): user.Label(tags={"agent": "x"})})
    assert grouping(store) == ["abch", "d", "efg"]


def test_only_what_no_run_of_the_agent_calls_is_to_be_cut(store):
    stored(store, run("one", "find"), run("two", "find", "refund"), run("other", "archive", prompt="bank"))
    findings = weighed(store, "one")
    assert [finding.subject for finding in findings if finding.harm is Harm.NOTE] == ["refund"]
    assert group_findings(findings)[0].headline == "4 tool schemas are sent and not used"


@pytest.mark.parametrize(
    ("task", "outcome", "leads"), [(1, "failure", ["refund"]), (2, "failure", []), (1, "success", [])]
)
def test_a_tool_that_the_tasks_successes_called_is_a_lead(store, task, outcome, leads):
    won = [run(f"won-{n}", "find", "refund", outcome="success", metadata={"task": "1"}) for n in range(2)]
    stored(store, *won, run("mine", "find", outcome=outcome, metadata={"task": str(task)}))
    risks = [finding for finding in weighed(store, "mine") if finding.harm is Harm.RISK]
    assert [(finding.subject, finding.tokens) for finding in risks] == [(name, 0) for name in leads]
