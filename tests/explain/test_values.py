"""Effects, roles, money and dates, which need no conversation."""

import pytest

from hitl.explain.arguments import arguments
from hitl.explain.effects import effect_of
from hitl.explain.explanation import Preview
from hitl.explain.quantities import in_words


def effect(name, args=None, description="", parsed=None):
    previews = [Preview(path=("sql",), effect=parsed)] if parsed else []
    return effect_of(name, description, list(arguments(args or {}, None)), previews)[0]


NAMES = {
    "reads": "get_order look_up_order listInvoices slack_list_channels mcp__crm__find_contact "
    "web_search get_refund_status",
    "changes": "refund_order get_or_create_user mark_as_read book_reservation bulk_update_rows "
    "cancel_order issue_refund",
    "sends": "send_email post_message create_and_send_invoice gmail_send",
    "deletes": "delete_customer find_and_delete customers.remove send_and_purge",
    "unknown": "frobnicate check_in list_property get_next_ticket search_replace git_fetch "
    "rebuild_search_index get_and_frobnicate order_status get_refund 退款",
}


@pytest.mark.parametrize("expected", NAMES)
def test_a_name_gives_the_gravest_effect_that_it_states(expected):
    assert {name: effect(name) for name in NAMES[expected].split()} == dict.fromkeys(
        NAMES[expected].split(), expected
    )


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("read_mail", {"delete_after": True}, "deletes"),
        ("read_mail", {"delete_after": False}, "reads"),
        ("fetch_url", {"method": "GET"}, "reads"),
        ("fetch_url", {"method": "POST"}, "sends"),
        ("fetch_url", {"method": "PROPPATCH"}, "unknown"),
        ("fetch_report", {"output_path": "report.csv"}, "unknown"),
        ("get_data", {"query": "mutation { wipe }"}, "unknown"),
        ("search_flights", {"destination": "SEA", "start_date": "2027-01-04"}, "reads"),
        ("manage_user", {"action": "delete"}, "deletes"),
        ("manage_user", {"action": "get"}, "unknown"),
    ],
)
def test_arguments_can_make_a_call_graver_than_its_name(name, args, expected):
    assert effect(name, args) == expected


def test_a_description_that_admits_a_change_takes_back_a_read():
    assert effect("read_message", description="Returns a message and marks it read.") == "unknown"


def test_a_parsed_statement_decides_unless_the_name_says_more():
    sql = {"sql": "…"}
    assert effect("run_sql", sql, parsed="reads") == "reads"
    assert effect("read_rows", sql, parsed="deletes") == "deletes"
    assert effect("read_rows", sql, parsed="unknown") == "unknown"
    assert effect("delete_matches", sql, parsed="reads") == "deletes"
    assert effect("materialize", sql, parsed="reads") == "unknown"
    assert effect("execute", {**sql, "env": "PATH=."}, parsed="reads") == "unknown"
    assert effect("run_sql", {**sql, "destination_table": "t"}, parsed="reads") == "unknown"


def roles(args):
    return {one.key: one.role for one in arguments(args, None)}


def test_ids_and_addresses_are_told_by_name_or_by_look():
    ids = {"order": 7, "userId": "kim", "flight": "HAT110", "invoice_no": "A-7", "users": [3]}
    ids |= {"page_id": "home", "new_flight": "HAT111", "booking_code": "ZFAWXY", "tax_id": "GB 12"}
    ids |= {"charge": "ch_91x"}
    assert set(roles(ids).values()) == {"id"}
    others = {"to": "Kim <k@x.example>, b@x.example", "phone": "555 010 2233", "link": "http://x.y"}
    assert roles(others) == {"to": "email", "phone": "account", "link": "url"}


def test_each_id_of_a_list_in_one_text_is_traced_by_itself():
    assert next(arguments({"order_ids": "A1, A2,"}, None)).identifiers == ["A1", "A2"]


def test_counts_dates_prose_and_values_that_the_model_may_choose_are_no_ids():
    args = {
        **{"page_number": 2, "users": 5, "when": "2027-01-04T10:00", "size": "1024x768"},
        **{"calendar_id": "primary", "idempotency_key": "a1b2c3d4", "currency_code": "USD"},
        **{
            "title": "Q3-2027",
            "model": "gpt-4o-2024",
            "body": "Write to k@x.example",
            "code": "1+1",
        },
        **{
            "timeout": "300ms",
            "sort_order": 1,
            "amount": 1200,
            "file": "a2027.csv",
            "key": "Enter",
        },
    }
    assert set(roles(args).values()) == {None}


@pytest.mark.parametrize(
    ("args", "about", "unit", "expected"),
    [
        ({"amount": 1250, "currency": "usd"}, "", None, "$1,250.00"),
        ({"amount": 1250, "currency": "usd"}, "In cents.", None, ""),
        ({"amount": 5000}, "Amount in USD, including cents", None, ""),
        ({"amount": 1250, "currency": "usd", "unit": "cents"}, "", None, ""),
        ({"amount_usd": 9000, "payout_currency": "JPY"}, "", None, "$9,000.00"),
        ({"amount_usd": 9000, "currency": "JPY"}, "", None, ""),
        ({"amount_thousands_usd": 9}, "", None, ""),
        ({"minor_amount": 5000, "currency": "USD"}, "", None, ""),
        ({"percent_fee": 3, "currency": "USD"}, "", None, ""),
        ({"unit_price": 3, "currency": "USD"}, "", None, "$3.00"),
        ({"amount": 9000, "target_currency": "JPY"}, "", None, ""),
        ({"amount_cents": 1250, "currency": "usd"}, "What to pay.", None, "$12.50"),
        ({"amount_cents": 1250, "currency": "JPY"}, "", None, ""),
        ({"amount": 9}, "", "thousand EUR", "9 thousand EUR"),
        ({"amount_cents": 1250}, "", None, "12.50 (given in cents)"),
        ({"amount": 1250}, "", "EUR cents", "€12.50"),
        ({"amount": 1250, "currency": "GBP"}, "", "EUR", ""),
        ({"amount": "33.333"}, "What to pay.", "USD", "$33.333"),
        ({"amount": 9, "from_currency": "USD", "to_currency": "EUR"}, "In USD or EUR.", None, ""),
        ({"amount": 1250}, "", None, ""),
        ({"select_all": 3, "currency": "USD"}, "", None, ""),
        ({"total_bags": 3, "currency": "USD"}, "", None, ""),
        ({"weight": 1250}, "", "kg", "1,250 kg"),
        ({"day": "2027-01-04"}, "", None, "Monday 4 January 2027"),
        ({"at": "2027-01-04T09:30:00+08:00"}, "", None, "Monday 4 January 2027, 09:30 UTC+08:00"),
        ({"day": "2027-02-30"}, "", None, ""),
    ],
)
def test_money_units_and_dates_in_words(args, about, unit, expected):
    key = next(iter(args))
    first = next(arguments(args, {"properties": {key: {"description": about}}}))
    assert in_words(first, {key: unit} if unit else {}) == expected


def test_a_schema_can_declare_a_unit():
    first = next(arguments({"fee": 1250}, {"properties": {"fee": {"x-unit": "EUR cents"}}}))
    assert in_words(first, {}) == "€12.50"
