"""A small run with one of everything that the pages show."""

from bloatscope.loading.loader import load
from bloatscope.store.reads import find_run
from ingest.files import TraceFile
from tests.support.runs import assistant, jsonl, system, tool, tool_turn, user


def cancellation(name="cancellation", **fields):
    """Call 4 is the first whose input holds the new status."""
    messages = [
        system("You look after bookings."),
        user("Please cancel booking B-1001."),
        *tool_turn("get_booking", {"booking_id": "B-1001"}, {"booking_id": "B-1001", "status": "pending"}, "c1"),
        *tool_turn("get_booking", {"booking_id": "B-2002"}, {"booking_id": "B-2002", "status": "pending"}, "c2"),
        *tool_turn("cancel_booking", {"booking_id": "B-1001"}, {"booking_id": "B-1001", "status": "cancelled"}, "c3"),
        assistant("That booking is now cancelled."),
        user("Thanks."),
        assistant("You are welcome."),
    ]
    tools = [tool(name, booking_id="string") for name in ("get_booking", "cancel_booking", "print_voucher")]
    return {"id": name, "model": "gpt-4.1", "messages": messages, "tools": tools} | fields


def chat(name, turns=1, text="Hello", **fields):
    pairs = [(user(f"{text} {turn}"), assistant(f"Noted {turn}")) for turn in range(turns)]
    return {"id": name, "model": "gpt-4.1", "messages": [message for pair in pairs for message in pair]} | fields


def stored(store, *records):
    """Loads them, and gives the first one's run id."""
    assert not load(store, [TraceFile.of("log.jsonl", jsonl(records))]).problems
    return find_run(store, records[0]["id"])
