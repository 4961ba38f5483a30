"""Warnings from earlier decisions."""

import pytest

from tests.explain.scenes import Office, codes, tool
from tests.kit import edit, reject


@pytest.fixture
def office(open_desk):
    return Office(open_desk, tool("pay"), tool("get_order"))


def pay(payee, amount, currency="USD"):
    return "pay", {"payee": payee, "amount": amount, "currency": currency}


def test_a_new_payee_a_high_amount_and_a_repeat_are_pointed_out(office):
    assert office.warnings(pay("kim_1@x.example", 10)) == {}
    first = office.decide(pay("kim_1@x.example", 10))
    office.decide(pay("kim_1@x.example", 9000), edit("pay", **pay("Zoë", 30)[1]))
    office.decide(pay("jo@x.example", 9000), reject())
    assert office.warnings(pay("KIM_1@x.example", 500)) == {}  # two amounts are too few
    office.decide(pay("kim_1@x.example", 20))

    assert office.warnings(pay("zoË", 90)) == office.warnings(pay("Zoë", 900, "JPY")) == {}
    assert office.warnings(pay("jo@x.example", 91)) == {
        "first_time": "This is the first “Pay” to jo@x.example.",
        "unusual": "Amount: $91.00 is far above the highest approved before, $30.00.",
    }
    assert list(office.warnings(pay("Zoë", 30.0))) == ["repeated"]
    assert codes(office.desk.explain(first)[0]) == []  # it is no repeat of itself


def test_a_second_read_is_calm_but_a_second_payment_in_one_review_is_not(office):
    read = ("get_order", {"order": 7})
    office.decide(read)
    review = office.ask(read, read, pay("Kim", 5), pay("Kim", 5))
    assert [codes(one) for one in office.desk.explain(review)] == [[], [], [], ["repeated"]]


def test_a_requester_learns_nothing_from_other_people_s_threads(office):
    for amount in (10, 20, 100):
        office.decide(pay("Kim", amount), by="cy")
    office.decide(pay("Jo", 1))
    for name, role in [("root", "admin"), ("ana", "requester"), ("ben", "reviewer")]:
        office.desk.admin(None).add(name, None, [role])
    assert list(office.warnings(pay("Kim", 100), reader="ben")) == ["repeated"]
    assert list(office.warnings(pay("Kim", 900), reader="ben")) == ["unusual"]
    for amount in (100, 900):
        found = office.warnings(pay("Kim", amount), reader="ana")
        assert list(found) == ["first_time"]
        assert "that you may open" in found["first_time"]
