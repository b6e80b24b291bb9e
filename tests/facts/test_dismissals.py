from bloatscope.loading.dismissals import dismiss, list_dismissals, restore
from bloatscope.loading.loader import load
from bloatscope.loading.refreshing import reanalyse
from bloatscope.store import reads
from ingest.files import TraceFile
from tests.support.runs import assistant, jsonl, tool_turn, user

MESSAGES = [
    user("Watch job 7."),
    *tool_turn("get_job", {"job_id": 7}, {"job_id": 7, "state": "queued", "node": "a"}, "c1"),
    *tool_turn("get_job", {"job_id": 7}, {"job_id": 7, "state": "running", "node": "b"}, "c2"),
    assistant("It runs."),
    user("Thanks."),
    assistant("Welcome."),
]


def load_until(store, end):
    records = [
        {
            "run_id": "r1",
            "request": {"model": "gpt-4.1", "messages": MESSAGES[:at]},
            "response": {"choices": [{"message": message}]},
        }
        for at, message in enumerate(MESSAGES[:end])
        if message["role"] == "assistant"
    ]
    (run_id,) = load(store, [TraceFile.of("log.jsonl", jsonl(records))]).runs
    return run_id


def test_a_dismissal_outlives_a_reload_a_growing_run_and_a_new_analysis_until_it_is_restored(store):
    run_id = load_until(store, 6)

    def olds():
        return [fact.old for fact in reads.read_analysis(store, run_id).facts]

    fact = reads.read_analysis(store, run_id).facts[0]
    dismiss(store, run_id, fact)
    assert olds() == ["a"]
    load_until(store, 6)
    load_until(store, 8)
    reanalyse(store)
    assert olds() == ["a"]
    assert [(item.key, item.old) for item in list_dismissals(store, run_id)] == [("job 7 state", "queued")]
    restore(store, run_id, fact.id)
    assert olds() == ["queued", "a"]
    assert list_dismissals(store, run_id) == []
