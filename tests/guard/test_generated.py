import pytest

from tests.guard.generated.playing import play

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def test_the_desk_does_what_plain_langgraph_does_with_the_calls_as_they_were_decided(database):
    wrong = [str(verdict) for verdict in play(range(72), database) if verdict.faults]
    assert not wrong, "\n\n".join(wrong)
