"""The rule builder: a form of choices, which reads the rule back before it is saved."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import streamlit as st

from hitl import forms
from hitl.domain.review import MILD, WARNINGS
from hitl.errors import DeskError
from hitl.forms.shape import Shape
from hitl.i18n import N_, _, language
from hitl.team.admin import Admin
from hitl.team.rule_reports import RuleReport
from hitl.team.rules import draft as rule_drafts
from hitl.team.rules.catalog import Argument, Catalog
from hitl.team.rules.draft import ConditionDraft, RuleDraft
from hitl.team.rules.rule import Rule
from hitl.ui import text, wording
from hitl.ui.admin import feedback
from hitl.ui.form import BLANK, Form

_EXAMPLES = 5
_MOST_NAMES = 6
_TIMES = ("15m", "30m", "1h", "2h", "4h", "8h", "1d", "2d", "3d", "5d", "7d", "14d", "30d")


def open_draft(draft: RuleDraft | None) -> None:
    """Show the builder with this draft, or close it."""
    st.session_state.update(rule_draft=draft, rule_shown=None)


def draw(admin: Admin, draft: RuleDraft) -> None:
    """Draw the form, what the rule would mean as it stands, and the buttons."""
    catalog, keys = admin.catalog(), draft.keys
    text.write(_("Change the rule") if draft.replacing else _("New rule"), "heading")
    tip = _("Shown on cards and in the audit trail.")
    _text(draft, "name", _("Name"), max_chars=80, help=tip)
    with st.container(border=True):
        text.write(_("Which actions?"), "strong")
        left, right = st.columns(2)
        with left:
            _choose(draft, "agent", _("Agent"), {None: _("Any agent"), **catalog.agent_titles()})
        with right:
            titles = catalog.action_titles(keys["agent"])
            _choose(draft, "tool", _("Action"), {None: _("Any action"), **titles})
        arguments = catalog.arguments(keys["agent"], keys["tool"])
        for row in draft.conditions:
            _draw_condition(draft, row, arguments)
        add = draft.conditions.append
        st.button(
            _("Add a condition"), icon=":material/add:", on_click=add, args=(ConditionDraft(),)
        )
    with st.container(border=True):
        text.write(_("What happens?"), "strong")
        _draw_effect(draft, admin.roles())

    # A click that comes with a change to a field must not save what nobody has read back.
    shown = st.session_state["rule_shown"]
    with st.container(border=True):
        rule, needs_reading = _draw_reading(admin, draft, catalog)
    st.session_state["rule_shown"] = rule
    above_buttons = st.container()
    with st.container(horizontal=True):
        pressed = st.button(_("Save the rule"), type="primary")
        st.button(_("Cancel"), on_click=open_draft, args=(None,))
    if pressed:
        with feedback.at("builder"):
            if needs_reading and rule != shown:
                raise DeskError(_("The rule has changed. Read what it does above, then save."))
            admin.save_rule(draft.rule(), draft.replacing)
            feedback.confirm("rules", _("Saved the rule “{name}”.", name=draft.rule().name))
            open_draft(None)
            st.rerun()
    with above_buttons:
        feedback.draw("builder")


def draw_report(report: RuleReport, catalog: Catalog) -> None:
    """Draw a rule as a sentence, with who could decide under it and what is wrong with it."""
    text.write(rule_drafts.sentence(report.rule, catalog))
    if unseen := catalog.blind_spot(report.rule):
        text.write(unseen, "strong")
    if report.deciders:
        text.write(_("Could decide today: {names}.", names=_some(report.deciders)), "quiet")
    if report.after_escalation:
        names = _some(list(report.after_escalation))
        text.write(_("Once it is passed on, also: {names}.", names=names), "quiet")
    for problem in report.problems:
        st.warning(text.label(problem), icon=":material/warning:")


def _some(names: list[str]) -> str:
    if len(names) <= _MOST_NAMES:
        return wording.listed(names)
    first = wording.listed(names[:_MOST_NAMES])
    return _("{names} and {count} more", names=first, count=len(names) - _MOST_NAMES)


def _draw_condition(draft: RuleDraft, row: ConditionDraft, arguments: dict[str, Argument]) -> None:
    with st.container(border=True, gap="xsmall", key=f"condition-{row.id}"):
        left, right = st.columns(2)
        with left:
            labels = {path: argument.label for path, argument in arguments.items()}
            if row.path and row.path not in labels:
                labels[row.path] = rule_drafts.as_written(row.path)
            row.path = _menu(f"{row.id}-path", _("Field"), labels, row.path)
        if row.path:
            shape = arguments[row.path].shape if row.path in arguments else Shape.of({}, BLANK)
            tests = {test: _(rule_drafts.TESTS[test]) for test in row.tests(shape)}
            chosen = row.test if row.test in tests else next(iter(tests))
            with right:
                row.test = _menu(f"{row.id}-test-{list(tests)}", _("Test"), tests, chosen)
            label = N_("Domain") if "domain" in (row.test or "") else N_("Value")
            key = f"{row.id}-value-{row.path}"
            form = Form(key, row.value_schema(shape), row.start_value(), label=label)
            form.draw()
            reading = form.read()
            row.value = BLANK if reading.problems else reading.value
        with st.container(horizontal=True, vertical_alignment="center"):
            tip = _("The condition is skipped when the action leaves this field out.")
            row.optional = st.checkbox(
                _("Skip if it is not given"), row.optional, key=f"{row.id}-optional", help=tip
            )
            remove = draft.conditions.remove
            st.button(
                _("Remove"),
                f"{row.id}-remove",
                on_click=remove,
                args=(row,),
                type="tertiary",
                icon=":material/delete:",
            )


def _draw_effect(draft: RuleDraft, known_roles: list[str]) -> None:
    keys, roles = draft.keys, {role: wording.role(role) for role in known_roles}
    effects = {
        None: _("Ask people"),
        "approve": _("Approve by itself"),
        "reject": _("Reject by itself"),
    }
    _choose(draft, "decide", _("Effect"), effects)
    if keys["decide"] == "reject":
        _text(draft, "reason", _("Reason for rejecting"), help=_("The agent is told this."))
    if keys["decide"] == "approve":
        _choose_warnings(draft)
    if keys["decide"]:
        return
    tip = _("A sentence for whoever decides. Leave it empty for no warning.")
    _text(draft, "warn", _("Warn on the card"), help=tip)

    def choose_time(key: str, label: str) -> None:
        times = {time: rule_drafts.time(time) for time in (*_TIMES, keys.get(key)) if time}
        _choose(draft, key, label, {None: _("Never"), **times})

    left, right = st.columns(2)
    with left:
        tip = _("Roles of your own, such as finance, are given on the People tab.")
        _choose(draft, "role", _("Who must approve"), {None: _("Any reviewer"), **roles}, tip)
    with right:
        _choose(draft, "approvals", _("People needed"), {n: str(n) for n in range(1, 6)})
    keys["not_requester"] = st.checkbox(
        _("Someone other than who asked"), keys.get("not_requester", False), f"{draft.id}-other"
    )
    left, right = st.columns(2)
    with left:
        choose_time("deadline", _("Reject after"))
    with right:
        choose_time("remind_after", _("Remind after"))
    left, right = st.columns(2)
    with left:
        choose_time("escalate_after", _("Pass on after"))
    with right:
        _choose(draft, "escalate_to", _("Pass on to role"), {None: _("Nobody"), **roles})


def _choose_warnings(draft: RuleDraft) -> None:
    codes = {_(name): code for code, name in WARNINGS.items()}
    picked = st.multiselect(
        _("Even with these warnings"),
        list(codes),
        [_(WARNINGS[code]) for code in draft.keys.get("despite", MILD)],
        key=f"{draft.id}-despite-{language()}",
        help=_("An action with any other warning goes to a person."),
        placeholder=_("No warning"),
    )
    draft.keys["despite"] = [codes[name] for name in picked]


def _draw_reading(admin: Admin, draft: RuleDraft, catalog: Catalog) -> tuple[Rule | None, bool]:
    """Draw what the rule means. Return it, and whether there is more to read than its sentence."""
    try:
        rule = draft.rule()
    except DeskError as error:
        text.write(str(error), "quiet")
        return None, False
    [report] = admin.reports([rule], catalog, draft.replacing)
    draw_report(report, catalog)
    if rule.record:  # the audit trail, on which a rule is tried, does not keep the records
        text.write(_("A rule about a record cannot be tried on past decisions."), "quiet")
        return rule, bool(report.problems)
    effects, tried = admin.preview(rule, draft.replacing.name if draft.replacing else None)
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
    if tried:
        text.write(summary, "quiet")
    if differing := [effect.record for effect in effects if effect.differs]:
        text.write(
            _("In {count} of them, the decision was another:", count=len(differing)), "problem"
        )
    for record in differing[:_EXAMPLES]:
        text.fold([(wording.decided_on(record), "plain")], forms.readable(record.args))
    return rule, bool(report.problems or differing)


def _text(draft: RuleDraft, key: str, label: str, **options: Any) -> None:
    value = draft.keys.get(key) or ""
    draft.keys[key] = st.text_input(
        label, value, key=f"{draft.id}-{key}", autocomplete="off", **options
    )


def _choose(
    draft: RuleDraft, key: str, label: str, options: Mapping[Any, str], tip: str | None = None
) -> None:
    chosen = draft.keys.get(key, next(iter(options)))
    draft.keys[key] = _menu(f"{draft.id}-{key}", label, options, chosen, tip)


def _menu(
    key: str, label: str, options: Mapping[Any, str], chosen: Any, tip: str | None = None
) -> Any:
    """Draw a menu, and return the choice. An earlier choice stays, though no longer offered."""
    if chosen is not None:
        options = {**options, chosen: options.get(chosen, str(chosen))}
    uses = Counter(options.values())
    values = {
        words if uses[words] == 1 else f"{words} ({value})": value
        for value, words in options.items()
    }
    index = list(options).index(chosen) if chosen in options else None
    key = f"{key}-{language()}"  # a browser knows a choice by its words
    picked = st.selectbox(label, list(values), index, key=key, help=tip, placeholder=_("Choose"))
    return values.get(picked or "", chosen)
