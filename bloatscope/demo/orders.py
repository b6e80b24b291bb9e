"""The shop's order records, as its back office returns them."""

from __future__ import annotations

from random import Random

from bloatscope.demo.recording import read_script
from ingest.jsonio import Json, JsonObject


def invent_back_office_fields(seed: str, count: int) -> JsonObject:
    """Invent fields that no conversation needs."""
    random, layout = Random(seed), read_script("old-address")["order"]
    names = [(section, field) for section in layout["sections"] for field in layout["fields"]]
    return {f"{section}_{field}": _invent_value(random, section, field) for section, field in names[:count]}


def _invent_value(random: Random, section: str, field: str) -> Json:
    match field:
        case "revision" | "priority":
            return random.randint(1, 9)
        case "region":
            return random.choice(["eu-west-1", "eu-west-2", "eu-north-1"])
        case "queue" | "handler":
            return f"{section.replace('_', '-')}-{field}-{random.randint(1, 40):02}"
        case "checksum":
            return f"{random.getrandbits(48):012x}"
        case "synced":
            return random.random() < 0.8
        case "logged_at":
            return f"2026-02-{random.randint(10, 27)}T{random.randint(10, 23)}:{random.randint(10, 59)}:00Z"
    return f"{section[:3].upper()}-{random.randint(100_000, 999_999)}"
