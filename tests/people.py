import pytest

from hitl.team.rules.rule import Rule
from tests.kit import Chat

PEOPLE = {
    "root": ["admin"],
    "ana": ["requester", "finance"],
    "ben": ["reviewer"],
    "cy": ["finance"],
    "dee": ["finance"],
    "eve": ["auditor"],
    "fay": ["requester"],
}


@pytest.fixture
def team(open_desk):
    """A thread of Ana's, on a desk with accounts and these rules."""

    def start(graph, *rules, accounts=True):
        desk = open_desk(graph)
        admin = desk.admin(None)
        for name, roles in PEOPLE.items() if accounts else ():
            admin.add(name, None, roles)
        for number, rule in enumerate(rules):
            admin.save_rule(Rule.read({"name": f"R{number}", **rule}))
        return Chat(desk)

    return start
