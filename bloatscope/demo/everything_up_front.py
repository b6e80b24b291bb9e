"""An extraction agent is handed 200 tools and 200 conversations, and needs 4 and 3 of them."""

from __future__ import annotations

from datetime import UTC, datetime
from itertools import product
from random import Random

from bloatscope.demo.recording import Chat, define_tools, name_twin, read_script
from ingest.jsonio import JsonObject

_CONVERSATIONS = 200
_TERMS = "140 seats at 27.50 euros a month, for 36 months, starting 2026-07-01"


def build_records(healthy: bool) -> list[JsonObject]:
    story = read_script("everything-up-front")
    needed = {int(number): text for number, text in story["needed"].items()}
    conversations = needed if healthy else _invent_small_talk(story) | needed
    catalogue = story["tools"] if healthy else dict(sorted((_invent_tools(story) | story["tools"]).items()))
    start = datetime(2026, 3, 13, 11, 15, tzinfo=UTC)
    name = name_twin("everything-up-front", healthy)
    chat = Chat(name, "gpt-4.1", story["system"], start, tools=define_tools(catalogue))
    sections = (f'<conversation id="C-{number:03}">\n{text}</conversation>\n' for number, text in conversations.items())
    chat.hear("".join(sections) + story["task"])
    contract = {"contract_id": "CT-88317"}
    chat.use("get_contract", contract, contract | {"customer": "Tidewater Marine", "renewable": True})
    terms = {"seats": 140, "seat_price_eur": 27.5, "months": 36, "starts": "2026-07-01"}
    chat.use("record_renewal", contract | terms, {"renewal_id": "RN-3092"})
    chat.use("add_account_note", {"account_id": "AC-20461", "note": f"Agreed in C-100: {_TERMS}."}, {"saved": True})
    chat.use(
        "send_email", {"to": "north-desk@example.com", "body": "Tidewater Marine renewed: RN-3092."}, {"sent": True}
    )
    chat.say(f"Tidewater Marine agreed to {_TERMS} (C-100). I recorded it as RN-3092 and told the northern desk.")
    return chat.request_log("success", app="extraction")


def _invent_tools(story: JsonObject) -> JsonObject:
    return {
        f"{verb}_{record}": {
            "does": f"{verb.capitalize()} {record.replace('_', ' ')} records in the back office, on behalf of a team.",
            f"{record}_filter": f"Which {record.replace('_', ' ')} records to {verb}, as field=value pairs.",
            "team": "The team that owns them.",
            "dry_run": "?Report what would happen, and change nothing.",
        }
        for record, verb in product(story["records"], story["verbs"])
    }


def _invent_small_talk(story: JsonObject) -> dict[int, str]:
    random = Random(0)
    customers = random.sample(list(product(story["places"], story["trades"])), _CONVERSATIONS)
    return {
        number: "".join(
            f"Customer ({place} {trade}): {problem}\nAgent: {answer}\n"
            for problem, answer in random.sample(story["problems"], 4)
        )
        + f"Customer ({place} {trade}): {random.choice(story['closings'])}\n"
        for number, (place, trade) in enumerate(customers, 1)
    }
