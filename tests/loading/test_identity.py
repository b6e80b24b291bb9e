"""Who a run or a call is, across files and loads."""

import random

import pytest

from bloatscope.loading import writer
from bloatscope.loading.loader import load
from bloatscope.store import reads, user
from ingest.model import Outcome
from tests.support.logs import chat, column, edited, exchanges, on_disk, said, table, written
from tests.support.runs import assistant, read, system
from tests.support.runs import user as customer

DAY = 86_400
START = 1_780_000_000
CALLS = "SELECT calls FROM runs ORDER BY calls"


def label(store, outcome=Outcome.FAILURE):
    (run_id,) = reads.read_revisions(store)
    user.set_labels(store, {run_id: user.Label(outcome)})
    return run_id


def with_ids(records, prefix="chatcmpl-9fQz7LmA2kT"):
    return [record | {"response": record["response"] | {"id": f"{prefix}{at}x"}} for at, record in enumerate(records)]


@pytest.mark.parametrize("name", [{"id": "desk-7"}, {}])
@pytest.mark.parametrize(
    ("later", "calls"),
    [
        (chat(4), 4),
        (edited(chat(3), "question a 0", "[scrubbed]"), 3),
        (edited(chat(4), "answer a 1", "[scrubbed]"), 4),
        (chat(2), 3),
        (edited(chat(2), "question a 1", "[scrubbed]"), 3),
    ],
    ids=["grown", "edited opening", "edited and grown", "shorter", "edited and shorter"],
)
def test_a_transcript_that_changed_is_the_same_run_and_keeps_its_label(store, load_as, name, later, calls):
    load_as("a.jsonl", [name | {"messages": chat(3)}])
    run_id = label(store)
    for _ in range(2):
        load_as("a.jsonl", [name | {"messages": later}, {"id": "other", "messages": chat(1, random.random())}])
        assert table(store, "SELECT run_id, calls, outcome FROM runs WHERE name <> 'other'") == [
            (run_id, calls, "failure")
        ]
    assert on_disk(store, "[scrubbed]") == ("[scrubbed]" in str(later))


@pytest.mark.parametrize("order", [(2, 4), (4, 2)])
def test_a_shorter_copy_of_a_transcript_in_another_file_is_the_same_run(store, load_as, order):
    for turns in order:
        load_as(f"{turns}.jsonl", [{"id": "desk-7", "messages": chat(turns)}])
    assert column(store, CALLS) == [4]


@pytest.mark.parametrize("batch_bytes", [1, writer.BATCH_BYTES])
def test_trials_that_share_a_name_stay_apart_as_their_file_grows(store, load_as, monkeypatch, batch_bytes):
    monkeypatch.setattr(writer, "BATCH_BYTES", batch_bytes)
    trials = [{"id": "task-1", "messages": [*chat(2), *said("And?", f"Ending {trial}")]} for trial in range(3)]
    load_as("a.jsonl", trials[:1])
    run_id = label(store)
    load_as("a.jsonl", [*trials[1:], trials[0], trials[0]])
    assert column(store, CALLS) == [3] * 4
    assert column(store, "SELECT run_id FROM runs WHERE outcome = 'failure'") == [run_id]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"id": "t", "outcome": "failure"}, {"id": "t", "outcome": "success"}),
        ({"id": "t", "metadata": {"v": 1}}, {"id": "t", "metadata": {"v": 2}}),
        ({}, {}),
    ],
    ids=["other outcome", "other tag", "no name"],
)
def test_another_conversation_in_an_overwritten_file_replaces_nothing(store, load_as, first, second):
    for record, topic in ((first, "a"), (second, "b")):
        load_as("a.jsonl", [record | {"messages": [*said("Hi", "Hello!"), *chat(2, topic)]}])
    assert column(store, CALLS) == [3, 3]


@pytest.mark.parametrize("run_id", ["r", None])
@pytest.mark.parametrize("shape", [{}, {"usage": False}, {"start": None}, {"start": None, "usage": False}], ids=str)
def test_a_scrubbed_log_replaces_its_text_and_doubles_nothing(store, load_as, run_id, shape):
    records = exchanges(chat(3), run_id=run_id, **shape)
    load_as("a.jsonl", records)
    label(store)
    ids = column(store, "SELECT call_id FROM calls ORDER BY call")
    load_as("a.jsonl", edited(records, "question a 0", "[scrubbed]"))
    assert table(store, "SELECT calls, outcome FROM runs") == [(3, "failure")]
    assert column(store, "SELECT call_id FROM calls ORDER BY call") == ids
    assert not on_disk(store, "question a 0")


@pytest.mark.parametrize("run_id", ["r", None])
def test_a_scrubbed_copy_under_another_name_is_known_by_its_time_and_usage(store, load_as, run_id):
    load_as("a.jsonl", records := exchanges(chat(3), run_id=run_id))
    load_as("clean.jsonl", edited(records, "question a 0", "[scrubbed]"))
    assert column(store, CALLS) == [3] and not on_disk(store, "question a 0")


@pytest.mark.parametrize("start", [START, None])
@pytest.mark.parametrize("run_id", ["r", None])
def test_a_log_rotated_under_one_name_loses_nothing(store, load_as, run_id, start):
    records = exchanges(chat(6), start, run_id=run_id)
    for piece in (records[:2], records[2:4], records[4:], records[:1]):
        load_as("a.jsonl", piece)
    assert column(store, CALLS) == [6]


def test_strangers_with_the_same_times_and_usage_stay_apart(store, load_as):
    for topic in "ab":
        load_as("a.jsonl", exchanges(chat(3, topic)))
    assert column(store, CALLS) == [3, 3]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("topics", ["ab", "aa"])
@pytest.mark.parametrize(
    "marks", [({"outcome": "failure"}, {"outcome": "success"}), ({"metadata": {"v": 1}}, {"metadata": {"v": 2}})]
)
def test_two_evaluations_that_reuse_an_id_stay_apart(store, load_as, together, topics, marks):
    first = exchanges(chat(3, topics[0]), run_id="task-1", **marks[0])
    second = exchanges(chat(2, topics[1]), START + DAY, run_id="task-1", **marks[1])
    for _ in range(2):
        for name, records in (
            {"both.jsonl": first + second}.items() if together else (("1.jsonl", first), ("2.jsonl", second))
        ):
            load_as(name, records)
        assert table(store, "SELECT name, calls FROM runs ORDER BY calls") == [("task-1", 2), ("task-1", 3)]


def test_runs_that_are_kept_apart_are_reported_and_each_can_grow(store, load_as):
    second = exchanges(chat(4, "b"), START + DAY, run_id="task-1")
    load_as("1.jsonl", exchanges(chat(3), run_id="task-1"), tags={"v": "1"})
    (notice,) = load_as("2.jsonl", second[:2], tags={"v": "2"}).problems
    assert "task-1 is kept apart" in notice.cause and "tag v" in notice.cause
    load_as("2.jsonl", second)
    assert table(store, "SELECT tags['v'], calls FROM runs ORDER BY 1") == [("1", 3), ("2", 4)]


def test_pieces_that_carry_each_other_on_join_whatever_their_tags(store, load_as):
    records = exchanges(chat(4), run_id="r")
    load_as("tuesday.jsonl", records[2:], tags={"day": "2"})
    load_as("monday.jsonl", records[:2], tags={"day": "1"})
    assert column(store, CALLS) == [4]


def test_the_agents_and_steps_of_one_run_are_not_split_by_their_tags(store, load_as):
    planner = exchanges([system("Plan."), *chat(2)], run_id="r", metadata={"agent": "planner"})
    worker = exchanges([system("Work."), *chat(2, "b")], START + 60, run_id="r", metadata={"agent": "worker"})
    steps = [exchanges(chat(1, n), START + 100 * n, run_id="s", metadata={"step": n})[0] for n in range(3)]
    load_as("a.jsonl", planner + worker + steps)
    assert column(store, CALLS) == [3, 4]


@pytest.mark.parametrize(
    "records",
    [
        [{"id": "t", "messages": chat(2)}],
        exchanges(chat(2), run_id="r"),
        exchanges(chat(2)),
        with_ids(exchanges(chat(2))),
    ],
    ids=["transcript", "run id", "no run id", "response ids"],
)
def test_the_same_record_under_another_tag_is_a_run_of_each_arm_only_in_another_file(store, load_as, records):
    arms = "SELECT tags['arm'], calls FROM runs ORDER BY 1"
    for name, arm in (("a.jsonl", "A"), ("b.jsonl", "B"), ("a.jsonl", "A")):
        load_as(name, records, tags={"arm": arm})
    load_as("b.jsonl", records)
    assert table(store, arms) == [("A", 2), ("B", 2)]
    load_as("b.jsonl", records, tags={"arm": "C"})
    assert table(store, arms) == [("A", 2), ("C", 2)]


@pytest.mark.parametrize("window", [None, 5])
def test_chats_that_are_open_at_once_and_differ_in_one_turn_are_not_crossed(window):
    chance, records = random.Random(1), []
    for at in (1, 3, 5, 7):
        for number in chance.sample(range(400), 400):
            turns = said(
                "Hi", "Hello!", f"Order {number}", "Shall I cancel it?", "Yes", "Done. A receipt?", "Yes", "Sent."
            )
            sent = turns[:at][-(window or at) :]
            records += exchanges([*sent, turns[at]], None, seconds=number + 1 if at > 1 else None)[-1:]
    runs, _ = read(records)
    assert [(len(run.calls), len({call.seconds for call in run.calls} - {None})) for run in runs] == [(4, 1)] * 400


def test_a_long_stock_reply_does_not_join_strangers():
    stock = assistant("Thank you for writing to us. " * 10)
    first = exchanges([customer("Order 1"), stock])
    runs, _ = read(first + exchanges([customer("Order 12"), stock, *said("Thanks", "Bye")], START + 9)[1:])
    assert len(runs) == 2


@pytest.mark.parametrize("order", ["parent fork", "fork parent", "together"])
@pytest.mark.parametrize("parent_goes_on", [False, True])
def test_a_fork_pays_only_for_its_own_calls(store, tmp_path, order, parent_goes_on):
    shared = with_ids(exchanges(chat(3)))
    own = with_ids(exchanges([*chat(2), *chat(1, "fork")], START + 99), "chatcmpl-Zk3v8QpL0dW")[2:]
    files = {
        "parent": written(tmp_path / "p.jsonl", [r | {"run_id": "parent"} for r in shared[: 2 + parent_goes_on]]),
        "fork": written(tmp_path / "f.jsonl", [r | {"run_id": "fork"} for r in shared[:2] + own]),
    }
    loads = [list(files.values())] if order == "together" else [[files[name]] for name in order.split()]
    for sources in loads * 2:
        sources[0].touch()
        load(store, sources)
    assert table(store, "SELECT name, calls FROM runs ORDER BY name") == [("fork", 1), ("parent", 2 + parent_goes_on)]


def test_a_call_in_a_log_with_run_ids_and_in_one_without_counts_once(store, load_as):
    records = with_ids(exchanges(chat(3)))
    load_as("gateway.jsonl", [record | {"timestamp": record["timestamp"] + 0.2} for record in records])
    label(store)
    load_as("app.jsonl", [record | {"run_id": "r"} for record in records])
    assert table(store, "SELECT name, calls, outcome FROM runs") == [("r", 3, "failure")]


@pytest.mark.parametrize("response_id", ["chatcmpl-1", "chatcmpl-9fQz7LmA2kTx81bQ0"])
def test_a_test_server_that_reuses_its_id_and_usage_costs_no_call(store, load_as, response_id):
    for number, topic in enumerate("ab"):
        records = exchanges(said(f"Is {topic} in?", "OK"), START + 100 * number, run_id=topic)
        records[0]["response"]["id"] = response_id
        load_as(f"{topic}.jsonl", records)
    assert column(store, CALLS) == [1, 1]


def test_saved_documents_follow_a_run_whose_id_changes(store, load_as):
    records = exchanges(chat(4))
    (late,) = load_as("a.jsonl", records[2:]).runs
    user.save(store, "set", "nightly", {"calls": {late: ["x"]}})
    user.save(store, "note", "1", "look here", late)
    (whole,) = load_as("a.1.jsonl", records[:2]).runs
    assert whole != late and user.list_saved(store, "note", run_id=whole)
    assert user.list_saved(store, "set")[0].body == {"calls": {whole: ["x"]}}


def test_a_chat_with_no_ids_or_times_is_not_replaced_by_one_that_differs_in_a_turn(store, load_as):
    for order in (1, 2):
        load_as("a.jsonl", exchanges(said(f"Order {order}", "Shall I cancel it?", "Yes", "Done."), None))
    assert column(store, CALLS) == [2, 2]
