"""The People tab: accounts and their roles."""

from collections.abc import Callable

import streamlit as st

from hitl.accounts.admin import Admin
from hitl.accounts.rights import BUILT_IN_ROLES
from hitl.i18n import _
from hitl.queries import Account
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.server import desk


def draw(admin: Admin) -> None:
    """Draw each account, and a form for a new one."""
    accounts = admin.people()
    visitor.draw_message()
    if not accounts:
        st.info(
            _(
                "There are no accounts, so nobody signs in and names are self-declared. "
                "To add the first, run: hitl user add NAME"
            )
        )
        return
    roles = list(dict.fromkeys([*BUILT_IN_ROLES, *(r for a in accounts for r in a.roles)]))
    for account in accounts:
        own_roles = wording.listed(map(wording.role, account.roles))
        state = _("disabled") if account.disabled else own_roles or _("no role")
        with st.expander(text.label(f"{account.name} · {state}"), key=f"person-{account.name}"):
            _draw_account(account, roles)
    with st.form("new-person", enter_to_submit=False):
        text.write(_("Add a person"), "heading")
        st.text_input(_("Name or email address"), key="new-name")
        _draw_password(_("Password"), "new-password", _("Leave it empty for single sign-on only."))
        _draw_roles("new-roles", roles, ["requester"])
        st.form_submit_button(_("Add"), type="primary", on_click=_as_admin, args=(_add,))


def _draw_account(account: Account, roles: list[str]) -> None:
    name, state = account.name, st.session_state
    roles_key, password_key = f"roles-{name}-{account.roles}", f"password-{name}"

    def save(admin: Admin) -> None:
        admin.set_roles(name, state[roles_key])
        if state[password_key]:
            admin.set_password(name, state[password_key])
            state[password_key] = ""

    with st.form(f"account-{name}", border=False, enter_to_submit=False):
        _draw_roles(roles_key, roles, account.roles)
        _draw_password(_("New password"), password_key, _("Leave it empty to keep the password."))
        with st.container(horizontal=True):
            st.form_submit_button(_("Save"), type="primary", on_click=_as_admin, args=(save,))
            st.form_submit_button(
                _("Enable") if account.disabled else _("Disable"),
                on_click=_as_admin,
                args=(lambda admin: admin.set_disabled(name, not account.disabled),),
            )


def _add(admin: Admin) -> None:
    state = st.session_state
    admin.add(state["new-name"], state["new-password"] or None, state["new-roles"])
    state.update({"new-name": "", "new-password": ""})
    del state["new-roles"]  # the next person must not inherit them unnoticed


def _draw_roles(key: str, roles: list[str], chosen: list[str]) -> None:
    tip = _("Type a new name to add a role of your own, such as finance.")
    # Roles keep their own names here: a translated one would come back as a new role.
    st.multiselect(
        _("Roles"),
        roles,
        chosen,
        key=key,
        placeholder=_("Choose or add options"),
        accept_new_options=True,
        help=tip,
    )


def _draw_password(label: str, key: str, tip: str) -> None:
    st.text_input(label, key=key, type="password", autocomplete="new-password", help=tip)


@visitor.reporting_errors()
def _as_admin(change: Callable[[Admin], None]) -> None:
    change(desk().admin(visitor.name()))
