import pytest

from tests.runs.guard.generated.playing import play
from tests.runs.guard.generated.shapes import ROTATION

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def test_the_desk_does_what_plain_langgraph_does_with_the_calls_as_they_were_decided(database):
    # Every shape is played on each database, with other seeds.
    first = len(ROTATION) if str(database).startswith("postgres") else 0
    seeds = range(first, first + len(ROTATION))
    wrong = [str(verdict) for verdict in play(seeds, database) if verdict.faults]
    assert not wrong, "\n\n".join(wrong)
