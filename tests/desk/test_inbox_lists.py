from datetime import timedelta

import pytest

from hitl.desk import inbox
from hitl.desk.inbox import values_line
from hitl.errors import NotAllowed
from hitl.team.rules.rule import Rule
from tests.browser.agents import sign_in
from tests.kit import TOOLS, Chat, agent, approve, calls, reject

PROPOSALS = {
    "pay": ("refund", {"order": 1042, "amount": 80.0}),
    "bill": ("charge", {"cents": 5}),
    "send": ("upload", {"name": "Ärger 报告 100%.pdf"}),
    "enter": ("sign_in", {"user": "kim", "password": "hunter-one"}),
}


def propose(said):
    return calls(PROPOSALS[said[-1].text])


def ask(desk, request, by="ana"):
    chat = Chat(desk, desk.start("agent", by=by))
    desk.send(chat.thread, request, by=by)
    chat.wait()
    return chat


@pytest.mark.both_databases
def test_waiting_reviews_are_searched_and_sorted(team):
    rules = [{"tool": "upload", "deadline": "1h"}, {"tool": "refund", "deadline": "2h"}]
    desk = team(agent(propose, tools=[*TOOLS, sign_in]), *rules, accounts=False).desk
    for request, by in zip(PROPOSALS, ("Zoe", "ana", "Max", "bo"), strict=True):
        ask(desk, request, by)
    lists = desk.view.inbox

    def titles(**wanted):
        rows = lists.rows([review.id for review in lists.waiting(**wanted)])
        return " ".join(row.thread_title for row in rows)

    assert titles(order="newest") == "enter send bill pay"
    assert titles(order="deadline") == "send pay bill enter"
    assert titles(order="action") == "bill pay enter send"
    assert titles(order="requester", limit=2, skip=1) == "enter send"
    searches = {"1042": "pay", "zoe REFUND": "pay", "zoe charge": "", "äRGER 报告": "send"}
    searches |= {"%": "send", "Sign in kim": "enter", "hunter": "", "bill": "bill"}
    searches |= {"1,042 80.00": "pay"}
    assert {words: titles(search=words) for words in searches} == searches
    [row] = lists.rows([lists.waiting(name="sign_in")[0].id, "gone"])
    assert (row.asked_by, row.actions[0].args["password"]) == ("bo", "••••••••")


@pytest.mark.both_databases
def test_what_went_wrong_is_listed_for_those_who_may_read_it(team, monkeypatch):
    desk = team(agent(propose), {"tool": "charge", "role": "finance"}).desk
    ask(desk, "pay").decide(approve())
    ask(desk, "pay").decide(reject())
    charged = ask(desk, "bill", "fay")
    desk.decide(charged.review.id, [approve()], by="cy")
    charged.wait()
    ask(desk, "nonsense")

    def seen(name):
        lists = desk.view.of(name).inbox
        found = lists.failures(10)
        assert lists.count_failures() == len(found)
        return [(one.thread.title, one.record and one.record.outcome) for one in found]

    bill = [("bill", "failed")]  # its run failed too, which is the same news
    assert seen(None) == seen("ana") == [("nonsense", None), *bill]
    assert seen("ben") == seen("cy") == bill
    assert desk.view.inbox.failures(1)[0].error.role == "error"
    with pytest.raises(NotAllowed):
        seen("fay")
    later = inbox.now() + timedelta(inbox.FAILURE_DAYS + 1)
    monkeypatch.setattr(inbox, "now", lambda: later)
    assert seen("ana") == []


def test_a_teams_role_gets_no_row_of_anothers_review(team):
    desk = team(agent(propose), {"tool": "charge", "role": "finance"}).desk
    ids = [ask(desk, request).review.id for request in ("pay", "bill")]
    lists = desk.view.of("cy").inbox
    assert [row.thread_title for row in lists.rows(ids)] == ["bill"]
    assert lists.waiting(search="1042") == []


def test_a_teams_count_follows_the_rules_and_the_reviews(team):
    desk = team(agent(propose), {"tool": "charge", "role": "finance"}).desk
    lists, admin = desk.view.of("cy").inbox, desk.admin(None)
    chats = [ask(desk, request) for request in ("pay", "pay", "bill")]
    assert lists.count() == len(lists.waiting()) == 1
    admin.save_rule(Rule.read({"name": "Refunds", "tool": "refund", "role": "finance"}))
    assert lists.count() == len(lists.waiting()) == 3
    admin.remove_rule("R0")
    desk.decide(chats[0].review.id, [reject()], by="cy")
    assert lists.count() == len(lists.waiting()) == 1


def test_a_row_has_the_values_in_their_own_order():
    args = {"body": "word\n" * 40, "to": ["a@x.test", "b@x.test"], "cc": [], "copies": 0}
    expected = f"Body: {'word ' * 15}word… · To: a@x.test, b@x.test · Copies: 0"
    assert values_line(args) == expected
    assert values_line(dict.fromkeys("abcde", "x" * 70)).endswith("x…")


def test_rows_and_search_use_the_operators_words(open_desk, tmp_path):
    settings = '[tools.refund]\ntitle = "Give money back"\nlabels = { amount = "Euros" }\n'
    (tmp_path / "hitl.toml").write_text(settings)
    review = ask(desk := open_desk(agent(propose)), "pay").review
    assert [found.id for found in desk.view.inbox.waiting(search="money")] == [review.id]
    [action] = desk.view.inbox.rows([review.id])[0].actions
    assert values_line(action.args, action.schema) == "Order: 1042 · Euros: 80"
