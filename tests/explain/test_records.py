"""The record behind an id, and the arguments that differ from it."""

import json

import pytest

from hitl.explain.arguments import arguments
from hitl.explain.evidence import Statement
from hitl.explain.records import (
    changes_of,
    is_part_of_another,
    line_of,
    record_line,
    records_of,
)
from tests.explain.scenes import explained, scene

LAMP = {"name": "Lamp", "product_id": "p_100", "item_id": "i_100", "price": 20}
DESK = {"name": "Desk", "product_id": "p_200", "item_id": "i_200", "price": 90}
ORDER = {
    "order_id": "#W77",
    "user_id": "u_500",
    "address": {"city": "Leeds", "zip": "LS1"},
    "items": [LAMP, DESK],
    "history": [{"payment_id": "card_44", "amount": 110}],
}
HOTELS = ("search_hotels", {}, [{"id": 1, "name": "Ritz"}, {"id": 2, "name": "Inn"}])
CARS = ("search_cars", {}, [{"id": 1, "name": "Fiat"}])


def said(*calls):
    return [Statement("tool", name, json.dumps(data), args) for name, args, data in calls]


def found(args, *calls, tool="change"):
    return records_of(tool, list(arguments(args, None)), said(*calls))


def test_a_card_has_the_whole_record_of_an_id_that_a_person_typed(open_desk):
    call = ("change_address", {"order_id": "#W77", "city": "York", "zip": "LS1"})
    chat = scene(open_desk, "Send #W77 to York", call, ("get_order", {"id": "#W77"}, ORDER))
    [record], [change] = explained(chat).records, explained(chat).changes
    assert (record.path, record.name, record.data) == (("order_id",), "get_order", ORDER)
    assert (change.path, change.before, change.after) == (("city",), "Leeds", "York")
    [action] = chat.desk.view.review(chat.review.id).actions
    assert record_line(action).startswith("User ID: u_500 · Address: city Leeds")


def test_an_item_comes_with_its_parent_and_the_others_of_its_list():
    [record] = found({"item_ids": ["i_200"]}, ("get_order", {}, ORDER))
    assert (record.data, record.parent["order_id"]) == (DESK, "#W77")
    assert record.choices == {"i_100": LAMP, "i_200": DESK}
    assert "Items: (2) Lamp, p_100, i_100, 20; Desk" in line_of(ORDER)


def test_a_product_is_not_taken_for_the_order_s_item_that_repeats_its_name():
    product = {"name": "Lamp", "product_id": "p_100", "variants": {"i_300": {"price": 25}}}
    args = {"order_id": "#W77", "item_id": "i_100", "new_item_id": "i_300"}
    records = found(args, ("get_order", {}, ORDER), ("get_product", {}, product))
    assert [is_part_of_another(one, records) for one in records] == [False, True, False]


@pytest.mark.parametrize("args", [{"user_id": "u_500"}, {"payment_id": "card_44"}, {"n": 20}])
def test_a_record_that_only_refers_to_an_id_is_not_its_record(args):
    assert found(args, ("get_order", {}, ORDER)) == []


def test_the_latest_record_counts_and_a_lookup_of_something_else_does_not_replace_it():
    calls = [
        ("get_order", {"order_id": "#W77"}, ORDER),
        ("update", {"order_id": "#W77"}, {**ORDER, "items": []}),
        ("expedite_order", {"order_id": "#W77"}, {"fee": 5, "day": "Monday"}),
        ("get_parcel", {"order_id": "#W77"}, {"carrier": "Post", "state": "lost"}),
    ]
    [record] = found({"order_id": "#W77"}, *calls)
    assert record.data["items"] == []


def test_things_that_share_an_id_are_told_apart_by_name_or_all_shown():
    for args in ({"hotel_id": 1}, {"id": 1}):
        [record] = found(args, HOTELS, CARS, tool="book_hotel")
        assert (record.data["name"], record.is_certain) == ("Ritz", True)
    both = found({"choice_id": 1, "name": "Kim"}, HOTELS, CARS)
    assert {(one.name, one.is_certain) for one in both} == {(HOTELS[0], False), (CARS[0], False)}
    assert changes_of({"choice_id": 1, "name": "Kim"}, both) == []
    assert not any(one.is_certain for one in found({"hotel_id": 1}, CARS))


def test_of_two_records_of_one_flight_that_of_the_date_beside_it_is_meant():
    days = [("search", {"date": d}, [{"flight_id": "F100", "fare": d}]) for d in ("1st", "2nd")]
    [record] = found({"legs": [{"flight_id": "F100", "date": "1st"}]}, *days)
    assert record.data["fare"] == "1st"


def test_what_an_argument_leaves_out_or_spells_otherwise_is_no_change():
    args = {"order_id": "#W77", "items": [{"price": 20.0}, {"price": "90"}]}
    assert changes_of(args, found(args, ("get_order", {}, ORDER))) == []


def test_structured_content_counts_as_a_result():
    result = Statement("tool", "search", "One order.", artifact=[ORDER])
    [record] = records_of("cancel", list(arguments({"order_id": "#W77"}, None)), [result])
    assert record.data == ORDER


@pytest.mark.parametrize(
    ("name", "data", "is_record"),
    [
        ("get_order", {"status": "payment failed", "total": 5}, True),
        ("check_order", {"status": "shipped", "total": 5}, True),
        ("查询订单", {"状态": "已发货", "金额": 5}, True),
        ("get_order", "Two desks. The delivery failed, as the address is unknown.", True),
        ("get_order", "Sorry, that is not one of our orders.", False),
        ("get_order", {"status": "error", "message": "Try later"}, False),
        ("cancel_order", {"status": "done", "refund": 5}, False),
    ],
)
def test_the_whole_answer_to_a_lookup_is_the_record_unless_it_refuses(name, data, is_record):
    records = found({"order_id": "A77"}, (name, {"order_id": "A77"}, data))
    assert len(records) == is_record


def test_a_change_that_returns_the_record_anew_replaces_the_lookup():
    args = {"user_id": "u_500", "city": "Leeds"}
    looked_up = ("get_user", {"user_id": "u_500"}, {"name": "Kim", "city": "Leeds"})
    moved = ("move_user", {"user_id": "u_500", "city": "York"}, {"name": "Kim", "city": "York"})
    [change] = changes_of(args, found(args, looked_up, moved))
    assert (change.before, change.after) == ("York", "Leeds")


def test_a_thing_is_found_by_the_number_beside_its_id():
    issues = [{"id": 9001, "number": 17, "title": "A"}, {"id": 9002, "number": 18, "title": "B"}]
    [record] = found({"issue_number": 17}, ("list_issues", {}, issues))
    assert (record.data, record.is_certain, [*record.choices]) == (issues[0], True, ["17", "18"])
