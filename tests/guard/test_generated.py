import pytest

from tests.guard import generated

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


@pytest.mark.parametrize("first", [0, 1040])
def test_the_effects_are_exactly_the_approved_calls_and_the_trail_agrees(database, first):
    assert generated.play(range(first, first + 48), database) == []
