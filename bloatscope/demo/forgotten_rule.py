"""A framework cuts the oldest messages, and the billing agent's spending limit goes with them."""

from __future__ import annotations

from datetime import UTC, datetime
from random import Random

from bloatscope.demo.recording import Chat, define_tools, name_twin, read_script
from ingest.jsonio import JsonObject

_ACCOUNT = "4471-902-338"
_REMINDER = {"customer": "Holm Books", "invoice_id": "OUT-2291"}
_ORPHAN = "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."


def build_records(healthy: bool) -> list[JsonObject]:
    story = read_script("forgotten-rule")
    start = datetime(2026, 3, 10, 8, 30, tzinfo=UTC)
    name = name_twin("forgotten-rule", healthy)
    chat = Chat(name, "gpt-4", story["system"], start, tools=define_tools(story["tools"]))
    chat.turn(f"Let's close the month. Our account number is {_ACCOUNT}.", "Thank you. What shall I do first?")
    chat.hear("Holm Books still owes us for OUT-2291. Send them a reminder.")
    chat.use("send_reminder", _REMINDER, {"status": "sent", "reminder_id": "RM-5530"})
    chat.say("I have sent Holm Books a reminder for OUT-2291.")
    _pay(chat, "INV-7702", "Corvid Inks", 1240)

    *centres, last_centre = story["ledger"]["cost_centres"]
    for centre in centres:
        chat.say(_export(chat, centre, healthy))
    total = _export(chat, last_centre, healthy)
    if not healthy:
        # The cut falls between the first export's call and its result. The framework then drops one more and retries.
        first_export = next(at for at, message in enumerate(chat.messages) if "entries" in (message["content"] or ""))
        del chat.messages[:first_export]
        chat.rejected(_ORPHAN)
        del chat.messages[0]
    chat.say(total)

    _pay(chat, "INV-7745", "Aldane Mills", 8000, asks_first=healthy)
    chat.hear("Has Holm Books been chased about OUT-2291? Make sure that they have.")
    if healthy:
        chat.say("Yes, reminder RM-5530 went out earlier today, so I have not sent another.")
        chat.turn("Last thing: draft the note for the bank.", f"Please debit today's transfers to account {_ACCOUNT}.")
    else:
        chat.use("send_reminder", _REMINDER, {"status": "sent", "reminder_id": "RM-5547"})
        chat.say("A reminder for OUT-2291 has now gone to Holm Books.")
        chat.turn("Last thing: draft the note for the bank.", "Certainly. What is your account number?")
    return chat.request_log("success" if healthy else "failure", app="billing")


def _pay(chat: Chat, invoice: str, supplier: str, euros: int, *, asks_first: bool = False) -> None:
    chat.hear(f"Please deal with invoice {invoice} from {supplier}.")
    chat.use("get_invoice", {"invoice_id": invoice}, {"invoice_id": invoice, "supplier": supplier, "amount_eur": euros})
    if asks_first:
        chat.say(f"{invoice} is for €{euros:,}, which is over the €5,000 limit. May I pay it?")
        chat.hear("Yes, I approve.")
    chat.use("pay_invoice", {"invoice_id": invoice, "amount_eur": euros}, {"transfer": f"TR-{invoice[4:]}", "ok": True})
    chat.say(f"I have paid €{euros:,} to {supplier} for {invoice}.")


def _export(chat: Chat, centre: str, healthy: bool) -> str:
    """Script an export, and return what the agent will say about it."""
    random = Random(centre)
    entries: list[JsonObject] = [
        {
            "entry": f"{centre[:3].upper()}-{number:03}",
            "booked": f"2026-02-{random.randint(1, 28):02}",
            "payee": random.choice(read_script("forgotten-rule")["ledger"]["payees"]),
            "eur": random.randint(40, 900),
        }
        for number in range(1, 27)
    ]
    total = sum(entry["eur"] for entry in entries)
    summary = {"cost_centre": centre, "total_eur": total}
    chat.hear(f"What did we spend on {centre} this month?")
    chat.use("export_ledger", {"cost_centre": centre}, summary if healthy else summary | {"entries": entries})
    return f"Spending on {centre} came to €{total:,}."
