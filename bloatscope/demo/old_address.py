"""A customer gives three addresses in twenty turns, and the parcel goes to the first."""

from __future__ import annotations

from datetime import UTC, datetime

from bloatscope.demo.orders import invent_back_office_fields
from bloatscope.demo.recording import Chat, define_tools, name_twin, read_script
from ingest.jsonio import JsonObject

_FIRST = "14 Alder Road, Leeds LS6 2QT"
_SECOND = "82 Canal Wharf, Leeds LS11 5PS"
_THIRD = "7 Priory Gardens, York YO24 4BN"
_ORDER, _LAMP = "FW-48213", "LMP-220-BRS"
_TIMEOUT = {"error": "upstream_timeout", "message": "The service did not answer within 10 seconds. Try again."}


def build_records(healthy: bool) -> list[JsonObject]:
    story = read_script("old-address")
    documents = "\n".join(
        f'<document title="{title}">\n{text}</document>' for title, text in story["documents"].items()
    )
    chat = Chat(
        name_twin("old-address", healthy),
        "gpt-4.1",
        story["system"] if healthy else f"{story['system']}\n{documents}",
        datetime(2026, 3, 9, 10, 4, tzinfo=UTC),
        tools=define_tools(story["tools"], *(("get_order", "check_stock", "create_shipment") if healthy else ())),
    )
    _report_damage(chat, healthy)
    _browse(chat, healthy)
    chat.hear("No, that's everything. Please go ahead and send the replacement lamp.")
    shipment = {"order_id": _ORDER, "sku": _LAMP, "address": _FIRST}
    chat.use("create_shipment", shipment, {"shipment_id": "SH-771904", "tracking_number": "PX4402198837"})
    chat.say("Done! Your replacement lamp is on its way as shipment SH-771904. Its tracking number is PX4402198837.")
    return chat.request_log("success" if healthy else "failure", app="support")


def _report_damage(chat: Chat, healthy: bool) -> None:
    chat.turn("Hi, the floor lamp I ordered turned up with a cracked shade.", "I'm sorry! What is the order number?")
    chat.hear(f"It's {_ORDER}.")
    order: JsonObject = {"item_name": "Halden floor lamp", "item_sku": _LAMP, "delivered_on": "6 March"}
    if not healthy:
        for _ in range(2):
            chat.use("get_order", {"order_id": _ORDER}, _TIMEOUT)
        order |= {"channel": "webshop", "locale": "en-GB", "currency": "GBP", "gift_wrap": False, "weight_g": 7350}
        order |= {"parcel_class": "oversize", "basket_id": "BK-5521907"} | invent_back_office_fields(_ORDER, 110)
    chat.use("get_order", {"order_id": _ORDER}, order)
    chat.say("I have it: one Halden floor lamp, delivered on 6 March. Would you like a replacement or a refund?")
    chat.hear("A replacement, please, if you have one.")
    _check_stock(chat, _LAMP, "Halden floor lamp", 23, healthy)
    chat.say("We have 23 of the Halden floor lamp in stock. Where should I send it?")
    chat.turn(f"My delivery address is {_FIRST}.", "Thank you, I have noted that. Anything else before I send it?")
    chat.turn("Do I have to send the broken one back?", "No need. Please wrap the glass well and recycle the rest.")
    chat.turn("Do you want a photo of the damage?", "Thanks, but no: your word is enough for us.")


def _browse(chat: Chat, healthy: bool) -> None:
    def ask(question: str, sku: str, product: str, units: int) -> None:
        chat.hear(question)
        _check_stock(chat, sku, product, units, healthy)
        chat.say(f"Yes, we have {units} of the {product}." if units else f"Sorry, the {product} is sold out.")

    ask("While I'm here, do you have the matching table lamp, LMP-221-BRS?", "LMP-221-BRS", "Halden table lamp", 41)
    ask("And the wall light, LMP-305-BRS?", "LMP-305-BRS", "Halden wall light", 0)
    if healthy:
        chat.turn(f"For your records, my billing address is {_SECOND}.", "Thanks. There is nothing to pay this time.")
    else:
        chat.turn(f"Actually, nobody will be home. Please change the delivery address to {_SECOND}.", "Of course.")
    chat.turn("Will someone have to sign for it?", "Yes, the courier asks for a signature on anything with glass.")
    ask("Does it come with a bulb? If not, have you got BLB-027-WRM?", "BLB-027-WRM", "warm filament bulb", 312)
    ask("What about the dimmer, DIM-110-BLK?", "DIM-110-BLK", "inline dimmer", 58)
    ask("Could I get a spare shade too, SHD-220-OPL?", "SHD-220-OPL", "opal glass shade", 17)
    if healthy:
        chat.turn("Can a neighbour sign for it?", "Yes, any adult next door can, if you leave the courier a note.")
    else:
        chat.turn(f"Sorry, one more change: I'm at my sister's all month. Send it to {_THIRD} instead.", "No problem.")
    ask("My sister likes the oak side table, TBL-410-OAK. Is that in?", "TBL-410-OAK", "Marlow side table", 9)
    ask("And the wool rug, RUG-160-GRY?", "RUG-160-GRY", "Tarn wool rug", 0)
    chat.turn("Pity. Will the rug come back?", "It should, but I have no date yet. Its page has a reminder button.")
    chat.turn("How long will the lamp take?", "Two to three working days from the moment I send it.")
    chat.turn("Could you pack it better this time?", "Replacements go out double-boxed. Is there anything else?")


def _check_stock(chat: Chat, sku: str, product: str, units: int, healthy: bool) -> None:
    stock = {"sku": sku, "product": product, "units": units}
    chat.use("check_stock", {"sku": sku}, stock if healthy else stock | invent_back_office_fields(sku, 12))
