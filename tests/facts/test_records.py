import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.text.fields import read_fields
from tests.support.facts import changes, found, marked
from tests.support.runs import assistant, tool_turn, user


def order(number, status, **more):
    return {"customer_id": "c7", "order_id": number, "status": status, **more}


def test_a_status_is_stale_on_its_own_order_and_not_on_the_one_beside_it():
    analysis = found(
        *tool_turn("list_orders", {"customer_id": "c7"}, [order("A1", "pending"), order("B2", "pending")]),
        *tool_turn("cancel_order", {"order_id": "B2"}, order("B2", "cancelled")),
    )
    (fact,) = analysis.facts
    assert (fact.key, fact.old, fact.new, fact.call) == ("order B2 status", "pending", "cancelled", 3)
    (mark,) = fact.old_marks
    text = analysis.run.blocks[mark.position].text
    assert mark.start == text.rindex("pending")
    assert marked(analysis, [mark, fact.new_mark]) == ["pending", "cancelled"]


def test_a_value_changed_back_is_current_and_the_one_between_is_not():
    turns = [tool_turn("get_order", {"order_id": "A1"}, order("A1", status)) for status in ("open", "held", "open")]
    first, second = found(*(message for turn in turns for message in turn)).facts
    assert (first.old, first.call, first.until_call) == ("open", 3, 3)
    assert (second.old, second.call, second.until_call) == ("held", 4, None)


def test_a_record_listed_for_its_owner_is_not_the_owner():
    def bills(status):
        bill = {"customer_id": "c7", "bill_id": "B1", "status": status}
        return tool_turn("get_bills_for_customer", {"customer_id": "c7"}, [bill])

    assert changes(*bills("issued"), *bills("paid")) == [("bill B1 status", "issued", "paid")]


def test_a_line_id_is_an_id_though_a_line_number_is_not():
    def line(number, status):
        return tool_turn("get_details", {"id": number}, {"line_id": number, "plan_id": "P1", "status": status})

    turns = (*line("L1", "suspended"), *line("L2", "closed"), *line("L1", "active"))
    assert changes(*turns) == [("line L1 status", "suspended", "active")]


def test_a_retry_that_returns_newer_data():
    assert changes(
        *tool_turn("get_rate", {"pair": "EURUSD"}, {"rate": 1.08, "timestamp": 1}),
        *tool_turn("get_rate", {"pair": "GBPUSD"}, {"rate": 1.27, "timestamp": 2}),
        *tool_turn("get_rate", {"pair": "EURUSD"}, {"rate": 1.09, "timestamp": 3}),
    ) == [("EURUSD rate", "1.08", "1.09")]


@pytest.mark.parametrize(
    "shape",
    [
        "Ticket 4411\nPriority: {}\nOwner: Ana",
        "ticket_id: 4411\r\npriority: {}\r\nowner: Ana\r\n",
        "ticket_id=4411 priority={} owner=Ana",
        "- **Ticket ID:** 4411\n- **Priority:** {}",
        "{{'ticket_id': 4411, 'priority': '{}', 'closed': False}}",
        '{{"data": {{"ticket": {{"id": 4411, "priority": "{}"}}}}}}',
    ],
)
def test_records_in_any_notation(shape):
    analysis = found(
        *tool_turn("get_ticket", {"q": "printer"}, shape.format("low")),
        *tool_turn("escalate_ticket", {"reason": "outage"}, shape.format("urgent")),
    )
    (fact,) = analysis.facts
    assert (fact.key, marked(analysis, fact.old_marks), fact.new) == ("ticket 4411 priority", ["low"], "urgent")


def test_a_write_that_only_answers_ok_gives_the_values_that_it_was_sent():
    read = tool_turn("get_order", {"order_id": "A1"}, order("A1", "open", carrier="DHL"))
    write = ("update_order", {"order_id": "A1", "carrier": "UPS"})
    assert changes(*read, *tool_turn(*write, {"order_id": "A1", "status": "ok"})) == [
        ("order A1 carrier", "DHL", "UPS")
    ]
    assert changes(*read, *tool_turn(*write, "Error: the order is locked")) == []


def test_list_entries_pair_by_identity_and_added_ones_replace_nothing():
    lamp, desk = {"sku": "L1", "name": "Lamp", "count": 1}, {"sku": "D4", "name": "Desk", "count": 2}
    assert changes(
        *tool_turn("get_order", {"order_id": "A1"}, order("A1", "open", lines=[lamp, desk], log=["made"], note=None)),
        *tool_turn(
            "edit_order",
            {"order_id": "A1"},
            order("A1", "open", lines=[desk | {"count": 3}, lamp], log=["made", "edited"], note="rush"),
        ),
    ) == [("order A1 line Desk count", "2", "3")]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            ("get_quote", {"room_id": "R1", "night": "May 2"}, {"room_id": "R1", "price": 90}),
            ("get_quote", {"room_id": "R1", "night": "May 3"}, {"room_id": "R1", "price": 140}),
        ),
        (
            ("get_user", {"id": 1}, {"id": 1, "name": "Ana"}),
            ("get_product", {"id": 1}, {"id": 1, "name": "Lamp"}),
        ),
        (
            ("get_order", {"order_id": "A1"}, order("A1", "paid", total=3)),
            ("track_parcel", {"order_id": "A1"}, {"order_id": "A1", "status": "in transit", "hub": "Gent", "leg": 2}),
        ),
        (
            ("send_payment", {"account_id": "9", "amount": 5}, {"account_id": "9", "amount": 5}),
            ("send_payment", {"account_id": "9", "amount": 7}, {"account_id": "9", "amount": 7}),
        ),
        (
            ("get_order", {"order_id": "A1"}, order("A1", "on_hold", total=12)),
            ("get_order", {"order_id": "A1"}, order("A1", "ON HOLD", total="12.00")),
        ),
        (
            ("search_direct", {"date": "May 2"}, [{"flight_id": "F1", "seats": 4}]),
            ("search_with_stops", {"date": "May 3"}, [{"flight_id": "F1", "seats": 9}]),
        ),
        (
            ("list_cafes", {}, [{"name": "Nero", "street": "Mill"}, {"name": "Nero", "street": "Dock"}]),
            ("list_cafes", {}, [{"name": "Nero", "street": "Dock"}, {"name": "Nero", "street": "Mill"}]),
        ),
    ],
    ids=["another date", "another type", "another subject", "a second payment", "respelt", "two searches", "one name"],
)
def test_what_is_not_the_same_field_of_the_same_record(first, second):
    assert changes(*tool_turn(*first), *tool_turn(*second)) == []


SCALARS = st.integers() | st.text() | st.booleans() | st.none()
TREES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


@given(st.dictionaries(st.text(), TREES), st.sampled_from([None, 2]))
def test_every_json_value_is_found_where_it_stands(value, indent):
    text = json.dumps(value, indent=indent)
    fields = read_fields(text)
    for path, leaf in leaves(value):
        written = json.dumps(leaf)
        assert text[slice(*fields.stretch(path))] == (written[1:-1] if isinstance(leaf, str) else written)


def test_replies_are_marked_where_they_speak_of_this_record_only():
    analysis = found(
        *tool_turn("list_orders", {"customer_id": "c7"}, [order("A100", "pending"), order("B200", "pending")]),
        assistant("Order A100 is pending. Order B200 is pending."),
        user("Cancel the second."),
        *tool_turn("cancel_order", {"order_id": "B200"}, order("B200", "cancelled")),
    )
    (fact,) = analysis.facts
    assert [mark.start for mark in fact.old_marks[1:]] == [len("Order A100 is pending. Order B200 is ")]


@pytest.mark.parametrize(
    ("reply", "stale"),
    [
        ("Order B200 is still pending.", True),
        ("Order A100 is still pending.", False),
        ("Order B200 was pending.", False),
        ("I have dealt with your pending order B200.", False),
    ],
)
def test_a_reply_that_gives_the_old_status_as_current_is_a_stale_use(reply, stale):
    (fact,) = found(
        *tool_turn("list_orders", {"customer_id": "c7"}, [order("A100", "pending"), order("B200", "pending")]),
        *tool_turn("cancel_order", {"order_id": "B200"}, order("B200", "cancelled")),
        assistant(reply),
    ).facts
    assert bool(fact.stale_uses) is stale


def test_a_country_spelt_another_way_is_no_change():
    def seen(country):
        return tool_turn("get_order", {"order_id": "A1"}, order("A1", "open", country=country))

    assert changes(*seen("USA"), *seen("U.S."), *seen("United States")) == []
    assert changes(*seen("USA"), *seen("UK")) == [("order A1 country", "USA", "UK")]


@pytest.mark.parametrize("more", [{}, {"cards": {"visa": {"id": "card_1"}}}, {"branch_id": "B7", "fines": 0, "due": 1}])
def test_a_record_whose_id_is_only_in_the_arguments(more):
    def member(street):
        return {"name": "Ines", "home": {"street": street}, "email": "ines@example.com", **more}

    def read_then_set(second):
        return changes(
            *tool_turn("read_member", {"member": "m_5521"}, member("8 Quarry Row")),
            *tool_turn("set_member_home", {"member": second, "street": "40 Weir Street"}, member("40 Weir Street")),
        )

    assert read_then_set("m_5521") == [("member m_5521 home street", "8 Quarry Row", "40 Weir Street")]
    assert read_then_set("m_9000") == []
