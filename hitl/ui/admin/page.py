"""The Admin page: its frame, and the tabs for people, rules and notices."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from hitl.desk.rows import Account
from hitl.errors import DeskError, NotAllowed
from hitl.i18n import N_, _, ngettext
from hitl.team.admin import Admin, StaleForm
from hitl.team.rules.draft import RuleDraft, sentence
from hitl.team.rules.rule import Rule
from hitl.ui import server, text, wording
from hitl.ui.admin import builder, feedback, guidance
from hitl.ui.app import paging, polling, visitor
from hitl.ui.auth import page
from hitl.ui.server import desk

_PAGE = 25
_NO_PASSWORD = N_("With no password, they can sign in only through single sign-on.")
_QUEUED = N_("A test notice is queued. If it does not get through, this page says why.")
_NOT_LOCAL = N_(
    "The first account can be made only on the server's own machine. There, run “hitl user add "
    "NAME”, or in a checkout “.venv/bin/python -m hitl user add NAME”."
)


def _draw_people(admin: Admin) -> None:
    """Draw a form for a new account, and the accounts that the search finds."""
    if not (accounts := admin.people()):
        _draw_first_admin()
        return
    roles = admin.roles()
    with st.expander(_("Add a person"), icon=":material/add:", key="add-person"):
        _draw_new_person(roles)
    wanted = st.text_input(
        _("Find by name or role"),
        key="find-person",
        icon=":material/search:",
        on_change=paging.set_page,
        args=("people",),
    )
    wanted, start = wanted.strip().lower(), paging.page("people") * _PAGE
    found = [a for a in accounts if wanted in f"{a.name} {' '.join(a.roles)} {_state(a)}"]
    for account in (shown := found[start : start + _PAGE]):
        label = text.label(f"{account.name} · {_state(account)}")
        key = f"person-{account.name}"
        st.session_state[key] = st.session_state.get(key, False)  # or a new label would close it
        with st.expander(label, key=key, on_change="rerun") as box:
            if box.open:
                _draw_account(account, roles)
    if len(shown) < len(accounts):
        note = _("Showing {shown} of {count} people.", shown=len(shown), count=len(accounts))
        text.write(note, "quiet")
    paging.draw_buttons("people", len(found) > start + _PAGE, _("Previous"), _("Next"))


def _state(account: Account) -> str:
    own_roles = wording.listed(map(wording.role, account.roles))
    return _("disabled") if account.disabled else own_roles or _("no role")


def _draw_first_admin() -> None:
    text.write(_("There are no accounts, so nobody signs in and names are self-declared."))
    if not server.visitor_is_local():
        st.info(text.label(_(_NOT_LOCAL)))
        return
    with st.form("first-admin", enter_to_submit=False):
        text.write(_("Make the first admin"), "heading")
        text.write(_("From then on, everyone must sign in, starting with you."), "quiet")
        st.text_input(_("Name or email address"), key="first-name")
        page.draw_new(_("Password"), "first-password")
        feedback.draw("first")
        st.form_submit_button(_("Make the admin"), type="primary", on_click=_add_first)


@feedback.at("first")
def _add_first() -> None:
    if not server.visitor_is_local():
        raise NotAllowed(_(_NOT_LOCAL))
    name = st.session_state["first-name"]
    _admin().add(name, page.read_new("first-password"), only_first=True)


def _draw_new_person(roles: list[str]) -> None:
    key = _form_key("new")
    with st.form(key, border=False, enter_to_submit=False):
        st.text_input(_("Name or email address"), key=f"{key}-name", autocomplete="off")
        _draw_password(_("Password"), key, _("Leave it empty for single sign-on only."))
        _draw_roles(key, roles, ["requester"])
        _draw_address(key, None)
        feedback.draw("new")
        st.form_submit_button(_("Add"), type="primary", on_click=_add, args=(key,))


@feedback.at("new")
def _add(key: str) -> None:
    state = st.session_state
    name, password = state[f"{key}-name"], state[f"{key}-password"] or None
    account = _admin().add(name, password, _read_roles(key), address=state[f"{key}-address"])
    added = _("Added {name}: {roles}.", name=account.name, roles=_state(account))
    _finish("new", added if password else f"{added} {_(_NO_PASSWORD)}")


def _draw_account(account: Account, roles: list[str]) -> None:
    # A form keeps the account as it first showed it, which is what its changes are relative to.
    place = f"account-{account.name}"
    key = _form_key(place)
    seen = st.session_state[f"{key}-seen"] if f"{key}-roles" in st.session_state else account
    st.session_state[f"{key}-seen"] = seen
    with st.form(key, border=False, enter_to_submit=False):
        _draw_roles(key, list(dict.fromkeys([*roles, *seen.roles])), seen.roles)
        _draw_address(key, seen.address)
        if account.muted:
            text.write(_("They have turned their notices off."), "quiet")
        _draw_password(_("New password"), key, _("Leave it empty to keep the password."))
        if not account.password:
            text.write(_(_NO_PASSWORD), "quiet")
        feedback.draw(place)
        with st.container(horizontal=True):
            st.form_submit_button(_("Save"), type="primary", on_click=_save, args=(seen, key))
            # Each has its own place, so that a double click cannot undo itself.
            for label, disabled in ((_("Disable"), True), (_("Enable"), False)):
                switch = partial(_set_disabled, account.name, disabled)
                st.form_submit_button(label, on_click=switch, disabled=disabled == account.disabled)
            if account.address:
                st.form_submit_button(_("Send a test notice"), on_click=_test, args=(seen, key))
            if account.subject:
                tip = _("Use this if the person has a new identity at your provider.")
                st.form_submit_button(
                    _("Unlink single sign-on"), help=tip, on_click=_unlink, args=(account,)
                )


def _save(seen: Account, key: str) -> None:
    state = st.session_state
    roles, new_password = _read_roles(key), state[f"{key}-password"] or None
    with feedback.at(place := f"account-{seen.name}"):
        try:
            was_stale = _admin().save_account(seen, roles, new_password, state[f"{key}-address"])
        except StaleForm:
            _renew(place)
            raise
        if was_stale:
            _finish(
                place,
                _("Saved. Someone else had changed these roles, and their change is kept."),
            )
        else:
            _finish(place, _("Saved the account of {name}.", name=seen.name))


def _set_disabled(name: str, disabled: bool) -> None:
    with feedback.at(place := f"account-{name}"):
        _admin().set_disabled(name, disabled)
        done = _("{name} can no longer sign in.") if disabled else _("{name} can sign in again.")
        _finish(place, done.format(name=name))


def _test(seen: Account, key: str) -> None:
    with feedback.at(place := f"account-{seen.name}"):
        if st.session_state[f"{key}-address"].strip() != seen.address:
            raise DeskError(_("Save the new address first."))
        _admin().test_person(seen.name)
        feedback.confirm(place, _(_QUEUED))


def _unlink(seen: Account) -> None:
    with feedback.at(place := f"account-{seen.name}"):
        _admin().unlink(seen)
        _finish(place, _("Unlinked. The next single sign-on with this address gets the account."))


def _draw_roles(key: str, roles: list[str], chosen: list[str]) -> None:
    # A menu that takes new options would drop one that was typed without Enter.
    labels = {role: text.label(wording.role(role)) for role in roles}
    wording.keep_choice(f"{key}-roles")
    st.pills(
        _("Roles"),
        roles,
        selection_mode="multi",
        default=chosen,
        format_func=labels.__getitem__,
        key=f"{key}-roles",
    )
    st.text_input(_("Another role"), key=f"{key}-role", placeholder=_("Such as finance"))


def _read_roles(key: str) -> list[str]:
    typed = st.session_state[f"{key}-role"].strip()
    return [*st.session_state[f"{key}-roles"], *filter(None, [typed])]


def _draw_address(key: str, address: str | None) -> None:
    label = _("Address for notices (optional)")
    st.text_input(label, address or "", key=f"{key}-address", autocomplete="off")


def _draw_password(label: str, key: str, tip: str) -> None:
    key = f"{key}-password"
    st.text_input(label, key=key, type="password", autocomplete="new-password", help=tip)


def _form_key(place: str) -> str:
    return f"{place}-{st.session_state.get(f'saves-{place}', 0)}"


def _renew(place: str) -> None:
    """Give the form a new key. Under the old one, the browser would keep what was entered."""
    st.session_state[f"saves-{place}"] = st.session_state.get(f"saves-{place}", 0) + 1


def _finish(place: str, message: str) -> None:
    _renew(place)
    feedback.confirm(place, message)


def _admin() -> Admin:
    """Return the visitor as an admin. A callback checks the sign-in again."""
    return server.desk().admin(visitor.name())


_FEW = 5  # more rules than this get a search field


def _draw_rules(admin: Admin) -> None:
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
            in f"{report.rule.name} {sentence(report.rule, catalog)}".casefold()
        ]
    waiting = admin.waiting_under()
    for report in sorted(reports, key=lambda report: not report.problems):
        with st.container(border=True, gap="xsmall"):
            text.write(report.rule.name, "strong")
            builder.draw_report(report, catalog)
            if (report.rule, "file") in found:
                text.write(_("Written in hitl.toml, and changed there."), "quiet")
            else:
                _draw_buttons(report.rule, waiting[report.rule.id])
    _suggest_rules(admin, rules)


def _draw_buttons(rule: Rule, waiting: int) -> None:
    with st.container(horizontal=True):
        st.button(_("Change"), f"change-{rule.name}", on_click=_change, args=(rule,))
        with st.popover(_("Remove"), key=f"remove-{rule.name}"):
            text.write(_after_removal(waiting))
            st.button(_("Remove this rule"), f"sure-{rule.name}", on_click=_remove, args=(rule,))


def _after_removal(waiting: int) -> str:
    if not waiting:
        return _("It applies to no waiting review.")
    return ngettext(
        "{count} review under this rule goes on waiting, without what the rule asks for: its "
        "approvers, reminder, escalation and deadline no longer apply.",
        "{count} reviews under this rule go on waiting, without what the rule asks for: its "
        "approvers, reminder, escalation and deadline no longer apply.",
        waiting,
    )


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


def _draw_notices(admin: Admin) -> None:
    """Draw each channel, with a button that tests it."""
    if not (channels := admin.backlog()):
        text.write(_("No notices are sent. Whoever runs Approval Desk can set up channels."))
    for label, waiting, _problem in channels:
        with st.container(border=True, gap="xsmall"):
            state = _("Not sent yet: {count}", count=waiting) if waiting else _("Nothing waits.")
            text.spans([(f"{label}\n", "strong"), (state, "quiet")])
            feedback.draw(f"channel-{label}")
            test = partial(_test_channel, label)
            st.button(_("Send a test notice"), f"test-{label}", on_click=test)


def _test_channel(label: str) -> None:
    with feedback.at(place := f"channel-{label}"):
        _admin().test_channel(label)
        feedback.confirm(place, _(_QUEUED))


def admin_page() -> None:
    """Draw the tabs, under any notices that are not getting through."""
    admin = desk().admin(visitor.name())
    text.write(_("Admin"), "title")
    for channel, waiting, problem in (backlog := admin.backlog()):
        if problem:
            warning = _(
                "{count} notice(s) wait for {channel}. {problem}",
                count=waiting,
                channel=channel,
                problem=problem,
            )
            st.warning(text.label(warning))
    drawers = (_draw_rules, guidance.draw, _draw_people, _draw_notices)
    tabs = st.tabs(_tab_names(), key="admin-tab", on_change="rerun")
    for tab, draw in zip(tabs, drawers, strict=True):
        if tab.open:
            with tab:
                draw(admin)

    def shown(found: Sequence[tuple[str, int, str | None]]) -> object:
        return found if tabs[-1].open else [problem for _label, _count, problem in found]

    polling.watch(lambda: shown(_admin().backlog()) != shown(backlog))


def _tab_names() -> list[str]:
    """Return the tabs' names, and keep the open tab, which Streamlit knows by name, open."""
    names, state = [_("Rules"), _("Guidance"), _("People"), _("Notices")], st.session_state
    before = state.get("admin_tab_names", names)
    if before != names and state.get("admin-tab") in before:
        state["admin-tab"] = names[before.index(state["admin-tab"])]
    state["admin_tab_names"] = names
    return names
