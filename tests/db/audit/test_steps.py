"""Who asked, edited and decided, and that verification covers all that a record states."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from hitl import DeskError, i18n
from hitl.db import chain, open_database, reviews, tables
from hitl.db.audit.verify import verify
from hitl.desk.rows import Filter
from hitl.domain import events
from hitl.domain.decisions import Approve, Reject
from hitl.reviews import reviewer
from tests.kit import REFUND, agent, approve, calls, edit, reject
from tests.release.test_desk import Released

TWO = {"role": "finance", "approvals": 2}
LOWER, LOWEST = (edit("refund", order=1042, amount=amount) for amount in (70.0, 60.0))


def decide(c, by, *decisions):
    c.desk.decide(c.review.id, list(decisions), by=by)
    return c.wait()


def told(record):
    return [(step.by, step.type, step.args and step.args["amount"]) for step in record.steps]


def fault(c):
    return c.desk.view.trail.verify().fault


def write(database, script):
    with closing(sqlite3.connect(database)) as raw:
        raw.executescript(script)


@pytest.mark.parametrize(
    ("later", "decision", "editor", "steps"),
    [
        ([("dee", approve())], "edit", "cy", [("dee", "approve", None)]),
        ([("dee", reject())], "reject", "cy", [("dee", "reject", None)]),
        (
            [("dee", LOWEST), ("cy", approve())],
            *("edit", "dee", [("dee", "edit", 60.0), ("cy", "approve", None)]),
        ),
    ],
)
def test_an_edit_is_credited_to_whoever_made_it(team, later, decision, editor, steps):
    c = team(agent(calls(REFUND)), TWO)
    c.send()
    for by, made in [("cy", LOWER), *later]:
        decide(c, by, made)
    [record] = c.audit
    assert (record.asked_by, record.edited_by, record.by) == ("ana", editor, later[-1][0])
    assert record.decision == decision
    assert told(record) == [("ana", "ask", None), ("cy", "edit", 70.0), *steps]
    times = [step.at for step in record.steps]
    assert (sorted(set(times)), times[-1]) == (times, record.at)
    editors = " and ".join(dict.fromkeys(s.by for s in record.steps if s.type == "edit"))
    credit = f"{editors} edited “Refund”, and"
    assert any(e.text.startswith(credit) for e in c.transcript) == (decision == "edit")
    assert [change["event"] for change in c.desk.view.trail.changes(1)] == ["rule"]
    assert c.desk.view.trail.page(Filter(search="70.00"), 9, 0)[0][0] == record
    assert fault(c) is None


def test_each_action_keeps_its_own_steps_and_warnings_and_the_next_review_starts_afresh(team):
    c = team(agent(calls(REFUND, REFUND), calls(REFUND)), TWO)
    c.send()
    for by, warnings in [("cy", [["unusual"], []]), ("dee", [["repeated"], ["a", "b", "a"]])]:
        review_id = c.review.id
        with c.desk._access(by).write() as (tx, person):
            reviewer.decide(tx, person, reviews.get(tx, review_id), [Reject(), Approve()], warnings)
    c.wait()
    decide(c, "dee", reject())
    assert [(r.by, r.warnings) for r in c.audit[:2]] == [("cy", ["unusual"]), ("dee", ["a", "b"])]
    assert [told(record)[1:] for record in c.audit] == [
        [("cy", "reject", None)],
        [("cy", "approve", None), ("dee", "approve", None)],
        [("dee", "reject", None)],
    ]
    assert fault(c) is None


def test_a_released_record_shows_what_its_entries_know(request):
    """The release logged a first approval, but neither the requester nor the warnings."""
    released = Released(1, "sqlite", request, None)
    with closing(open_database(released.database)) as database, database.read() as tx:
        stored = tx.execute(tables.records.select()).all()
    edited = next(row for row in stored if row.decision == "edit" and not row.rehearsal)
    assert edited.steps == [
        {
            "type": "edit",
            "by": edited.person,
            "at": edited.at.isoformat(),
            "args": edited.edited_args,
        }
    ]
    assert (edited.warnings, released.verifies()) == ([], True)


def test_an_approver_written_into_a_review_does_not_count_and_is_found(team, database, ledger):
    c = team(agent(calls(REFUND)), TWO)
    c.send()
    write(database, """UPDATE hitl_reviews SET approved_by = '["cy"]'""")
    assert "names cy as having decided" in fault(c)
    assert (decide(c, "dee", approve()), ledger.calls) == ("waiting", [])
    assert c.review.approved_by == ["dee"]
    assert "named cy as having decided" in fault(c)


def test_a_rejection_written_into_a_review_is_not_shown_to_the_next_approver(team, database):
    c = team(agent(calls(REFUND)), TWO)
    c.send()
    final = json.dumps({"by": "cy", "decision": reject()})
    write(database, f"UPDATE hitl_actions SET body = json_set(body, '$.final', json('{final}'))")
    assert decide(c, "dee", approve()) == "waiting"
    with c.desk._access("dee").read() as (tx, _):
        assert reviews.get(tx, c.review.id).actions[0].final is None
    assert "named cy as having decided" in fault(c)


def test_an_edit_written_into_a_review_is_found(chat, database):
    c = chat(agent(calls(REFUND)))
    c.send()
    write(database, "UPDATE hitl_actions SET body = json_set(body, '$.proposed', json('{}'))")
    c.decide(approve())
    assert "an edit that nobody made" in fault(c)


def test_a_change_to_anything_that_a_record_shows_is_found(team, database):
    c = team(agent(calls(REFUND), calls(REFUND)), {"tool": "refund", "decide": "reject"})
    c.send()
    event = json.dumps({"code": "by_rule", "params": {"rule": "Other"}})
    changes = {
        "position": "5",
        "id": "99",
        "starts": "2",
        "rehearsal": "1",
        "at": "'2020-01-01 00:00:00.000000'",
        "asked_at": "'2020-01-01 00:00:00.000000'",
        "steps": "json_set(steps, '$[0].by', 'eve')",
        "events": f"json_set(events, '$.by', json('{event}'))",
    }
    other, unshown = """'["x"]'""", {"proposal", "call_key"}
    scripts = [
        f"UPDATE hitl_records SET {name} = {changes.get(name, other)} WHERE id = 1"
        for name in set(tables.records.c.keys()) - unshown
    ]
    scripts += [
        f"UPDATE hitl_records SET events = json_set(events, '$.result', json('{event}'))",
        "UPDATE hitl_records SET events = NULL",
        "UPDATE hitl_actions SET body = json_set(body, '$.excess', 'hidden')",
        "UPDATE hitl_actions SET body = json_set(body, '$.schema.title', 'Tip')",
    ]
    assert fault(c) is None
    for script in scripts:
        with c.desk._database.write() as tx, tx.begin_nested() as attempt:
            tx.exec_driver_sql(script)
            assert verify(tx).fault, script
            attempt.rollback()
    assert fault(c) is None


def test_search_finds_any_text_in_the_arguments(chat):
    notes = ["Ärger  über\nStraße", "下午放假", "100% of a_b", 'C:\\new "x"', "Ｋｉｍ"]
    c = chat(
        agent(calls(*[("refund", {"order": 1, "amount": 1200.0, "note": [n]}) for n in notes]))
    )
    c.send()
    c.decide(*[reject()] * len(notes))

    def found(text):
        return [record.position for record in c.desk.view.trail.export(Filter(search=text))]

    typed = ["ärger über STRASSE", "放假", "%", '\\new "', "kim"]
    assert [found(text) for text in typed] == [[0], [1], [2], [3], [4]]
    assert (found("_"), found("a%b"), found("\0\ud800")) == ([2], [], [])
    assert found("1,200.00") == found("1200") == [0, 1, 2, 3, 4]
    assert list(c.desk.view.trail.export(Filter(decision="\0"))) == []
    counted = c.desk.view.trail.statistics(Filter(search="1200"))
    assert (counted.decisions, sum(counted.waits.values())) == ({("refund", "reject"): 5}, 5)


@pytest.mark.parametrize("time", ["9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+08:00"])
@pytest.mark.parametrize("bound", ["since", "until"])
def test_a_time_that_utc_cannot_hold_is_refused(bound, time):
    with pytest.raises(DeskError, match="outside the years"):
        Filter(**{bound: datetime.fromisoformat(time)})


def test_the_desks_own_words_in_an_entry_are_stored_with_their_code(team):
    c = team(agent(calls(REFUND)), {"tool": "refund", "decide": "reject"})
    c.send()
    c.desk.admin(None).set_roles("ben", ["auditor"])
    with c.desk._database.read() as tx:
        stored = json.loads(list(chain.rows(tx))[-1].body)
    assert stored["by"] == "The command line"
    assert stored["events"] == {"by": {"code": "by_command_line", "params": {}}}
    assert fault(c) is None

    [change] = c.desk.view.trail.changes(1)
    with i18n.using("zh_Hans"):
        assert events.show(change["by"]) == "命令行"
        assert [by.translated() for by in c.desk.view.trail.deciders().values()] == ["规则“R0”"]


def test_an_entry_of_the_release_verifies_and_stays_in_english(team):
    c = team(agent(calls(REFUND)))
    with c.desk._database.write() as tx:
        chain.append(tx, "escalation", by="Rule “Late”", review_id="r", role="manager")
    [change] = c.desk.view.trail.changes(1)
    assert fault(c) is None
    with i18n.using("zh_Hans"):
        assert events.show(change["by"]) == "Rule “Late”"
