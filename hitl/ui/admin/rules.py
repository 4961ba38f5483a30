"""The rules, and a form that shows what one would have done before it is saved."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from hitl import fields
from hitl.accounts.admin import Admin
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.rules import phrasing
from hitl.rules.rule import Rule
from hitl.threads.messaging import in_words
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.form import Form

_EXAMPLES = 5


@dataclass
class _Editing:
    """A rule on its form. Only one that was just tried on the past can be saved."""

    start: dict[str, Any]
    replacing: str | None = None
    tried: Rule | None = None
    key: str = field(default_factory=lambda: f"rule-{uuid.uuid4().hex}")

    def form(self) -> Form:
        agents = visitor.view().agents
        tools = sorted({found.tool.name for a in agents.values() for found in a.tools.all})
        return Form(
            self.key, phrasing.form_schema(list(agents), tools), phrasing.to_form(self.start)
        )

    def rule(self) -> Rule:
        reading = self.form().read()
        if reading.problems:
            raise DeskError(in_words(reading.problems))
        return phrasing.from_form(reading.value)

    def try_out(self) -> None:
        self.tried = None
        with visitor.told_of_refusals():
            self.tried = self.rule()

    def save(self) -> None:
        with visitor.told_of_refusals():
            if (rule := self.rule()) != self.tried:
                self.tried = rule
                raise DeskError(
                    _("The rule has changed. Look at what it would have done, then save.")
                )
            desk().admin(visitor.name()).save_rule(rule, self.replacing)
            self.close()

    def close(self) -> None:
        self.form().forget()
        st.session_state.pop("editing_rule", None)


def draw(admin: Admin) -> None:
    """The list of rules, or the form of one."""
    if editing := st.session_state.get("editing_rule"):
        _editor(admin, editing)
        return
    visitor.draw_notice()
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
                st.button(
                    _("Change"),
                    f"change-{rule.name}",
                    on_click=_edit,
                    args=(rule.written(), rule.name),
                )
                with st.popover(_("Remove"), key=f"remove-{rule.name}"):
                    st.button(
                        _("Remove this rule"),
                        f"sure-{rule.name}",
                        on_click=_remove,
                        args=(rule.name,),
                    )
    st.button(_("New rule"), type="primary", icon=":material/add:", on_click=_edit, args=({},))
    _always_approved(admin, [rule for rule, _source in found])


def _always_approved(admin: Admin, rules: list[Rule]) -> None:
    ruled = {rule.tool for rule in rules}
    for (agent, tool), count in admin.always_approved().items():
        if tool not in ruled:
            with st.container(border=True, gap="xsmall"):
                text.write(
                    _(
                        "People approved “{action}” unchanged all {count} times.",
                        action=wording.tool(tool),
                        count=count,
                    )
                )
                start = {
                    "name": wording.tool(tool),
                    "agent": agent,
                    "tool": tool,
                    "decide": "approve",
                }
                st.button(
                    _("Draft a rule for it"), f"draft-{agent}-{tool}", on_click=_edit, args=(start,)
                )


def _editor(admin: Admin, editing: _Editing) -> None:
    with st.container(border=True):
        text.write(_("Change the rule") if editing.replacing else _("New rule"), "heading")
        editing.form().draw()
        with st.container(horizontal=True):
            kind: Any = "secondary" if editing.tried else "primary"
            st.button(_("Try it on past decisions"), type=kind, on_click=editing.try_out)
            st.button(_("Cancel"), on_click=editing.close)
        visitor.draw_notice()
        if editing.tried:
            _preview(admin, editing.tried, editing.replacing)
            st.button(_("Save the rule"), type="primary", on_click=editing.save)


def _preview(admin: Admin, rule: Rule, replacing: str | None) -> None:
    text.write(phrasing.sentence(rule), "strong")
    effects, tried = admin.preview(rule, replacing)
    counts = Counter(effect.would for effect in effects).items()
    clauses = {
        "approve": _("approved by itself {count}"),
        "reject": _("rejected by itself {count}"),
        "ask": _("applied to {count}"),
    }
    if did := wording.all_of(clauses[would].format(count=count) for would, count in counts):
        said = _(
            "It would have {done} of the last {count} decided action(s).", done=did, count=tried
        )
    else:
        said = _(
            "It would have applied to none of the last {count} decided action(s).", count=tried
        )
    text.write(said)
    if differing := [effect.record for effect in effects if effect.differs]:
        text.write(
            _("In {count} of them, the decision was another:", count=len(differing)), "problem"
        )
    for record in differing[:_EXAMPLES]:
        text.fold([(wording.decided_on(record), "plain")], fields.readable(record.args))


def _edit(start: dict[str, Any], replacing: str | None = None) -> None:
    st.session_state["editing_rule"] = _Editing(start, replacing)


def _remove(name: str) -> None:
    with visitor.told_of_refusals():
        desk().admin(visitor.name()).remove_rule(name)
