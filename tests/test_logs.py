"""What the log leaves out."""

import logging

import pytest

from hitl import logs
from hitl.settings import Settings

ADDRESS = "slack://T0KEN/B0KEN/C0KEN"


@pytest.mark.parametrize(
    "given",
    [{"notify": ADDRESS}, {"notify_roles": f"finance={ADDRESS}"}, {"notify_people": ADDRESS}],
)
def test_the_address_of_any_notice_is_masked(given):
    record = logging.makeLogRecord({"msg": f"Cannot reach {ADDRESS}"})
    assert logs._Formatter(Settings(**given)).format(record).endswith("Cannot reach ********")
