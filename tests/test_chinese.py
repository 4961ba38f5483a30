"""Forms and refusals speak the viewer's language. What is stored or sent does not."""

from datetime import date

import pytest

from hitl import ThreadBusy, forms, i18n
from hitl.forms import hidden
from hitl.forms.kinds.dates import spell_date
from tests.kit import REFUND, agent, approve, calls

SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "number", "minimum": 1}, "reminder": {"type": "boolean"}},
}


@pytest.fixture
def speak(monkeypatch):
    return lambda language: monkeypatch.setattr(i18n, "_source", lambda: language)


def test_a_refusal_is_in_chinese_and_what_is_stored_is_in_english(chat, speak):
    c = chat(agent(calls(REFUND)))
    c.send("Refund order 1042")
    speak("zh_Hans")
    with pytest.raises(ThreadBusy, match="助手正在等待决定"):
        c.send("Well?")
    c.decide(approve())
    [entry] = [entry for entry in c.transcript if entry.role == "decision"]
    assert entry.text == "ben approved “Refund”."
    assert entry.show() == "ben 批准了“Refund”。"


def test_a_half_filled_form_keeps_its_values_and_changes_its_words(speak):
    draft = forms.FormValue(SCHEMA, {"amount": 5, "reminder": False})
    amount, reminder = draft.root.fields.values()
    amount.entry, reminder.entry = "0", "Yes"
    assert draft.read().problems[0].message == "Must be at least 1."
    speak("zh_Hans")
    reading = draft.read()
    assert reading.value == {"amount": 0, "reminder": True}
    assert [(p.label, p.message) for p in reading.problems] == [("金额", "不能小于 1。")]
    assert (amount.label, reminder.captions[reminder.entry]) == ("金额", "是")


def test_labels_are_translated_and_values_are_not(speak):
    speak("zh_Hans")
    value = {"subject": "Yes", "reminder": True}
    assert forms.readable(value) == "主题: Yes\n提醒: 是"
    assert forms.readable(value, english=True) == "Subject: Yes\nReminder: Yes"


def test_plurals_and_dates(speak):
    assert hidden.summary("a\u200b") == "Contains 1 invisible character."
    assert hidden.summary("a\u200b\u200b") == "Contains 2 invisible characters."
    assert spell_date(date(2030, 12, 31)) == "Tuesday 31 December 2030"
    speak("zh_Hans")
    assert hidden.summary("a\u200b\u200b") == "含有 2 个不可见字符。"
    assert spell_date(date(2030, 12, 31)) == "2030年12月31日星期二"
