"""The Rules tab: the rules, and a form that shows what one would have done before it is saved."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from hitl import fields
from hitl.accounts.admin import Admin
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.rules import phrasing
from hitl.rules.rule import Rule
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.form import Form
from hitl.ui.server import desk

_EXAMPLES = 5


@dataclass
class _RuleEditor:
    """A rule being edited. It can be saved only as it was last tried on past decisions."""

    start: dict[str, Any]
    replacing: str | None = None
    tried: Rule | None = None
    key: str = field(default_factory=lambda: f"rule-{uuid.uuid4().hex}")

    def form(self) -> Form:
        agents = visitor.view().agents
        tools = sorted({tool.name for agent in agents.values() for tool in agent.list_tools()})
        return Form(
            self.key, phrasing.form_schema(list(agents), tools), phrasing.to_form(self.start)
        )

    def rule(self) -> Rule:
        reading = self.form().read()
        if reading.problems:
            raise DeskError(fields.summarize(reading.problems))
        return phrasing.from_form(reading.value)

    def try_out(self) -> None:
        self.tried = None
        with visitor.reporting_errors():
            self.tried = self.rule()

    @visitor.reporting_errors()
    def save(self) -> None:
        if (rule := self.rule()) != self.tried:
            self.tried = rule
            raise DeskError(_("The rule has changed. Look at what it would have done, then save."))
        desk().admin(visitor.name()).save_rule(rule, self.replacing)
        self.close()

    def close(self) -> None:
        self.form().forget()
        st.session_state.pop("editing_rule", None)


def draw(admin: Admin) -> None:
    """Draw the list of rules, or the form of the one being edited."""
    if editor := st.session_state.get("editing_rule"):
        _draw_editor(admin, editor)
        return
    visitor.draw_message()
    found = admin.rules()
    if not found:
        text.write(
            _("There are no rules. Each review waits for one person, for as long as it takes.")
        )
    for rule, source in found:
        with st.container(border=True, gap="xsmall"):
            text.write(rule.name, "strong")
            text.write(phrasing.sentence(rule))
            if source == "file":
                text.write(_("Written in hitl.toml, and changed there."), "quiet")
                continue
            with st.container(horizontal=True):
                edit = partial(_edit, rule.written(), rule.name)
                st.button(_("Change"), f"change-{rule.name}", on_click=edit)
                with st.popover(_("Remove"), key=f"remove-{rule.name}"):
                    remove = partial(_remove, rule.name)
                    st.button(_("Remove this rule"), f"sure-{rule.name}", on_click=remove)
    st.button(_("New rule"), type="primary", icon=":material/add:", on_click=_edit, args=({},))
    _suggest_rules(admin, [rule for rule, _source in found])


def _suggest_rules(admin: Admin, rules: list[Rule]) -> None:
    ruled = {rule.tool for rule in rules}
    for (agent, tool), count in admin.always_approved().items():
        if tool in ruled:
            continue
        title = wording.title(tool)
        fact = _(
            "People approved “{action}” unchanged all {count} times.", action=title, count=count
        )
        edit = partial(_edit, {"name": title, "agent": agent, "tool": tool, "decide": "approve"})
        with st.container(border=True, gap="xsmall"):
            text.write(fact)
            st.button(_("Draft a rule for it"), f"draft-{agent}-{tool}", on_click=edit)


def _draw_editor(admin: Admin, editor: _RuleEditor) -> None:
    with st.container(border=True):
        text.write(_("Change the rule") if editor.replacing else _("New rule"), "heading")
        editor.form().draw()
        with st.container(horizontal=True):
            kind: Any = "secondary" if editor.tried else "primary"
            st.button(_("Try it on past decisions"), type=kind, on_click=editor.try_out)
            st.button(_("Cancel"), on_click=editor.close)
        visitor.draw_message()
        if editor.tried:
            _draw_preview(admin, editor.tried, editor.replacing)
            st.button(_("Save the rule"), type="primary", on_click=editor.save)


def _draw_preview(admin: Admin, rule: Rule, replacing: str | None) -> None:
    text.write(phrasing.sentence(rule), "strong")
    effects, tried = admin.preview(rule, replacing)
    counts = Counter(effect.would for effect in effects).items()
    clauses = {
        "approve": _("approved by itself {count}"),
        "reject": _("rejected by itself {count}"),
        "ask": _("applied to {count}"),
    }
    if did := wording.all_of(clauses[would].format(count=count) for would, count in counts):
        summary = _(
            "It would have {done} of the last {count} decided action(s).", done=did, count=tried
        )
    else:
        summary = _(
            "It would have applied to none of the last {count} decided action(s).", count=tried
        )
    text.write(summary)
    if differing := [effect.record for effect in effects if effect.differs]:
        text.write(
            _("In {count} of them, the decision was another:", count=len(differing)), "problem"
        )
    for record in differing[:_EXAMPLES]:
        text.fold([(wording.decided_on(record), "plain")], fields.readable(record.args))


def _edit(start: dict[str, Any], replacing: str | None = None) -> None:
    st.session_state["editing_rule"] = _RuleEditor(start, replacing)


@visitor.reporting_errors()
def _remove(name: str) -> None:
    desk().admin(visitor.name()).remove_rule(name)
