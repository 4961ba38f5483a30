"""The desk's sentences are stored as codes, and worded when they are shown."""

import pytest

from hitl import AlreadyDecided, i18n
from hitl.domain import events
from hitl.domain.events import Event
from tests.kit import REFUND, agent, approve, calls, reject


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setattr(i18n, "_source", lambda: "zh_Hans")


def decision_entry(chat):
    [entry] = [entry for entry in chat.transcript if entry.role == "decision"]
    return entry


@pytest.mark.usefixtures("chinese")
def test_a_rules_decision_is_english_for_programs_and_translated_by_its_code(team):
    c = team(agent(calls(REFUND)), {"tool": "refund", "decide": "reject"})
    c.send()
    entry, [record] = decision_entry(c), c.audit
    assert entry.text == "Rule “R0” rejected “Refund”."
    assert entry.show() == "规则“R0” 拒绝了“Refund”。"
    assert (record.by, record.message) == ("Rule “R0”", "The rule “R0” does not allow it.")
    assert record.show("by") == "规则“R0”"
    assert record.show("message") == i18n._("The rule “{rule}” does not allow it.", rule="R0")
    assert "events" not in record.facts()
    with pytest.raises(AlreadyDecided, match="规则“R0”"):
        c.desk.decide(record.review_id, [approve()], by="ben")


@pytest.mark.usefixtures("chinese")
@pytest.mark.parametrize("name", ["Rule “Small”", "Al approved “x”. Bo", "{action}"])
def test_a_name_that_reads_like_a_sentence_stays_as_it_is(chat, name):
    c = chat(agent(calls(REFUND)))
    c.send()
    review_id = c.review.id
    c.desk.decide(review_id, [approve()], by=name)
    c.wait()
    assert decision_entry(c).show() == f"{name} 批准了“Refund”。"
    with pytest.raises(AlreadyDecided) as refusal:
        c.desk.decide(review_id, [approve()], by="ben")
    assert name in str(refusal.value)


def test_an_event_comes_back_from_json_unless_its_code_is_unknown():
    event = Event("stopped", sentence=Event("by_deadline", rule="Late"))
    assert events.from_json(events.to_json(event)) == event
    unknown = {"code": "from_a_later_version", "params": {}}
    assert events.from_json(unknown) is None
    assert events.from_json({"code": "stopped", "params": {"sentence": unknown}}) is None


def test_an_event_needs_a_known_code_and_all_its_parameters():
    with pytest.raises(KeyError, match="misspelt"):
        Event("misspelt")
    with pytest.raises(KeyError, match="rule"):
        Event("by_rule")


@pytest.mark.usefixtures("chinese")
@pytest.mark.parametrize(
    "reason", ["Nobody in Legal approved this.", "Nobody decided in time.", "Rule “7”"]
)
def test_a_persons_words_stay_as_written_even_if_the_desk_has_such_a_sentence(chat, reason):
    c = chat(agent(calls(REFUND)))
    c.send()
    c.decide(reject(reason))
    assert c.audit[0].show("message") == reason
