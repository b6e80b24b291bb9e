"""Six weeks of a support agent, and a few tenders, for comparing cohorts.

One difference is planted: workflow v2 passes whole order records to the model, and those runs fail more often.
The model, the topic, the number of calls, tool errors and latency are drawn alike for every run.
"""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from random import Random

from bloatscope.demo.orders import invent_back_office_fields
from bloatscope.demo.recording import Chat, define_tools, read_script
from bloatscope.demo.vendor_payloads import build_tender
from ingest.jsonio import JsonObject

_RUNS, _DAYS, _ORDERS = 240, 42, 40
_FIRST_DAY = datetime(2026, 2, 2, 8, tzinfo=UTC)
# Two snapshots with one price and one window, so that nothing but chance sets them apart.
_MODELS = ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20")
_SUCCESS = {"v1": 0.85, "v2": 0.45}
_PRODUCTS = ("Halden floor lamp", "Marlow side table", "Tarn wool rug", "Ashby bookcase", "Corve desk chair")
_TENDER_SIZES = (12, 18, 27, 29, 30, 30)


def build_records() -> list[JsonObject]:
    random = Random(2026)
    return [record for number in range(1, _RUNS + 1) for record in _build_support_run(number, random)]


def build_tenders() -> list[JsonObject]:
    return [
        build_tender(f"tender-{number}", _MODELS[number % 2], vendors=vendors, whole_replies=True)
        for number, vendors in enumerate(_TENDER_SIZES, 1)
    ]


def _build_support_run(number: int, random: Random) -> list[JsonObject]:
    story, progress = read_script("old-address"), number / _RUNS
    # v2 is rolled out gradually, so both versions run in every week.
    workflow = "v2" if random.random() < 0.1 + 0.8 * progress else "v1"
    start = _FIRST_DAY + timedelta(days=int(progress * (_DAYS - 1)), minutes=random.randrange(600))
    model, offered = random.choice(_MODELS), define_tools(story["tools"])
    chat = Chat(f"support-{number:03}", model, story["system"], start, tools=offered)
    chat.pace = random.lognormvariate(0, 0.25)
    succeeds = random.random() < _SUCCESS[workflow]
    topic = random.choice(list(story["topics"]))
    lines = story["topics"][topic]

    index = random.randrange(_ORDERS)
    order = {"order_id": f"FW-{50_100 + 37 * index}", "item": _PRODUCTS[index % 5], "total": 49 + 10 * index}
    key = {"order_id": order["order_id"]}
    if random.random() < 0.5:
        chat.turn("Hello, can you help me with an order?", "Of course. What is its number, and what do you need?")
    chat.hear(lines["asks"].format(**order))
    if random.random() < 0.15:
        chat.use("get_order", key, {"error": "upstream_timeout", "message": "The service did not answer. Try again."})
    extra = invent_back_office_fields(str(index), 30 + index if workflow == "v2" else index % 4)
    chat.use("get_order", key, order | {"tracking_number": f"PX44{index:02}71"} | extra)
    if succeeds:
        arguments = {name: value.format(**order, index=index) for name, value in lines["arguments"].items()}
        chat.use(lines["tool"], arguments, lines["result"])
        chat.say(lines["answers"].format(**order))
    else:
        chat.use("check_stock", {"sku": order["item"]}, {"product": order["item"], "units": 3 + index})
        chat.say(f"Good news: the {order['item']} is in stock. Is there anything else I can do?")
    for question, answer in random.sample(story["asides"], random.choice([0, 0, 1, 2, 3])):
        chat.turn(question, answer)
    return chat.request_log("success" if succeeds else "failure", app="support", workflow=workflow, topic=topic)
