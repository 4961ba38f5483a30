"""The Rules tab: each rule as a sentence, with who could decide and what is wrong with it."""

from functools import partial

import streamlit as st

from hitl.i18n import _, ngettext
from hitl.team.admin import Admin
from hitl.team.rules import phrasing
from hitl.team.rules.draft import RuleDraft
from hitl.team.rules.rule import Rule
from hitl.ui import text, wording
from hitl.ui.admin import builder, feedback
from hitl.ui.app import visitor
from hitl.ui.server import desk

_FEW = 5  # more rules than this get a search field


def draw(admin: Admin) -> None:
    """Draw the list of rules with the faulty ones first, or the builder if it is open."""
    if draft := st.session_state.get("rule_draft"):
        builder.draw(admin, draft)
        return
    found, catalog = admin.rules(), admin.catalog()
    rules = [rule for rule, _source in found]
    reports = admin.reports(rules, catalog)
    new = partial(builder.open_draft, RuleDraft({}, []))
    st.button(_("New rule"), type="primary", icon=":material/add:", on_click=new)
    feedback.draw("rules")
    if not rules:
        text.write(
            _("There are no rules. Each review waits for one person, for as long as it takes.")
        )
    if faulty := sum(bool(report.problems) for report in reports):
        text.write(
            ngettext(
                "{count} rule does not work as written.",
                "{count} rules do not work as written.",
                faulty,
            ),
            "problem",
        )
    for reason, count in admin.shortages().items():
        stuck = ngettext("{count} review is stuck.", "{count} reviews are stuck.", count)
        st.warning(text.label(f"{stuck} {reason}"), icon=":material/warning:")
    if len(rules) > _FEW:
        words = st.text_input(_("Find a rule"), key="find-rule", icon=":material/search:")
        reports = [
            report
            for report in reports
            if words.strip().casefold()
            in f"{report.rule.name} {phrasing.sentence(report.rule, catalog)}".casefold()
        ]
    for report in sorted(reports, key=lambda report: not report.problems):
        with st.container(border=True, gap="xsmall"):
            text.write(report.rule.name, "strong")
            builder.draw_report(report, catalog)
            if (report.rule, "file") in found:
                text.write(_("Written in hitl.toml, and changed there."), "quiet")
            else:
                _draw_buttons(report.rule)
    _suggest_rules(admin, rules)


def _draw_buttons(rule: Rule) -> None:
    with st.container(horizontal=True):
        st.button(_("Change"), f"change-{rule.name}", on_click=_change, args=(rule,))
        with st.popover(_("Remove"), key=f"remove-{rule.name}"):
            st.button(_("Remove this rule"), f"sure-{rule.name}", on_click=_remove, args=(rule,))


def _suggest_rules(admin: Admin, rules: list[Rule]) -> None:
    for (agent, tool), count in admin.always_approved().items():
        if any(rule.tool and rule.covers(agent, tool) for rule in rules):
            continue
        title = wording.title(tool)
        fact = _(
            "People approved “{action}” unchanged all {count} times.", action=title, count=count
        )
        draft = RuleDraft({"name": title, "agent": agent, "tool": tool, "decide": "approve"}, [])
        with st.container(border=True, gap="xsmall"):
            text.write(fact)
            edit = partial(builder.open_draft, draft)
            st.button(_("Draft a rule for it"), f"draft-{agent}-{tool}", on_click=edit)


def _change(rule: Rule) -> None:
    builder.open_draft(RuleDraft.of(rule))


@feedback.at("rules")
def _remove(rule: Rule) -> None:
    desk().admin(visitor.name()).remove_rule(rule.name, seen=rule)
    feedback.confirm("rules", _("Removed the rule “{name}”.", name=rule.name))
