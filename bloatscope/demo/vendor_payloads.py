"""A purchasing agent keeps every vendor's whole reply, and its answers lose their keys as the window fills."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import cache
from random import Random

from bloatscope.demo.recording import Transcript, define_tools, name_twin, read_script
from bloatscope.tokens.text import count_text
from ingest.jsonio import JsonObject, dumps

_WINDOW, _REPLY_TOKENS = 128_000, 4_000
# Answers are well formed up to the first share of the window, and always lack a key at the second.
_SOUND_UNTIL, _BROKEN_FROM = 0.65, 0.98


def build_records(healthy: bool) -> list[JsonObject]:
    return [build_tender(name_twin("vendor-payloads", healthy), "gpt-4o", vendors=30, whole_replies=not healthy)]


def build_tender(name: str, model: str, *, vendors: int, whole_replies: bool) -> JsonObject:
    story, random = read_script("vendor-payloads"), Random(name)
    chat = Transcript(
        name,
        model,
        story["system"],
        datetime(2026, 3, 11, 9, 0, tzinfo=UTC),
        tools=define_tools(story["tools"]),
        response_format={"type": "json_schema", "json_schema": {"name": "assessment", "schema": story["answer"]}},
    )
    broken = 0
    for number, vendor in enumerate(story["vendors"][:vendors], 1):
        quote = _build_quote(vendor)
        chat.hear(f"Assess {vendor}.")
        chat.use("request_quote", {"vendor": vendor}, _build_whole_reply(vendor) if whole_replies else quote)
        answer = {key: value for key, value in quote.items() if key != "status"}
        answer["shortlist"] = quote["unit_price_eur"] < 95 and quote["lead_time_days"] < 30
        filled = number * _REPLY_TOKENS / _WINDOW if whole_replies else 0
        if random.random() < (filled - _SOUND_UNTIL) / (_BROKEN_FROM - _SOUND_UNTIL):
            del answer[random.choice(["lead_time_days", "shortlist"])]
            broken += 1
        chat.say(dumps(answer))
    return chat.transcript("failure" if broken else "success", app="purchasing")


def _build_quote(vendor: str) -> JsonObject:
    random = Random(vendor)
    price = random.randint(7_000, 13_000) / 100
    return {"status": "quoted", "vendor": vendor, "unit_price_eur": price, "lead_time_days": random.randint(10, 45)}


@cache
def _build_whole_reply(vendor: str) -> str:
    story, random = read_script("vendor-payloads"), Random(vendor)
    catalogue: list[JsonObject] = []
    tokens = count_text(dumps(_build_quote(vendor)))
    while tokens < _REPLY_TOKENS - 20:
        item = {
            "article": f"{vendor[:3].upper()}-{1000 + 7 * len(catalogue)}",
            "description": f"{random.choice(story['finishes'])} {random.choice(story['parts'])}",
            "length_mm": random.randrange(600, 3_600, 50),
            "load_kg": random.randrange(150, 2_500, 25),
            "customs_code": f"7308.{random.randint(10, 99)}.{random.randint(10, 99)}",
            "pallet_quantity": random.randrange(100, 400, 4),
        }
        catalogue.append(item)
        tokens += count_text(dumps(item)) - 1
    return dumps(_build_quote(vendor) | {"catalogue": catalogue})
