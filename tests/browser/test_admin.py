"""The Admin page, from a desk with no accounts to two admins at work at once."""

from contextlib import closing

from playwright.sync_api import expect

from hitl.db import open_database
from hitl.team.admin import Admin
from hitl.team.rules.rule import Rule
from tests.browser.test_sign_in import FORM, PASSWORD, sign_in
from tests.server import Server


def open_tab(tab, name):
    tab.page.get_by_role("tab", name=name).click()
    return tab


def password(tab, label):
    return tab.page.get_by_label(label, exact=True)


def test_from_the_first_admin_to_forms_that_another_admin_has_overtaken(tmp_path, new_tab):
    (tmp_path / "hitl.toml").write_text('[[rules]]\nname = "Typo"\ntool = "refnd"\napprovals = 2')
    with (
        Server(tmp_path, "tests.browser.test_team:refunds") as server,
        closing(open_database(tmp_path / ".hitl/desk.db")) as database,
    ):
        other = Admin(database, None)
        tab = new_tab(f"{server.url}/admin")
        tab.sees("no action named “refnd” is known. Did you mean “refund”?")
        open_tab(tab, "People").field("Name or email address").fill("root")
        password(tab, "Password").fill(PASSWORD)
        password(tab, "Once more").fill(PASSWORD)
        tab.press("Make the admin")
        tab.sees(FORM)
        open_tab(sign_in("root", tab=tab), "People").main.get_by_text("Add a person").click()

        tab.field("Name or email address").fill("kim")
        tab.main.get_by_text("admin", exact=True).click()
        tab.press("Add")
        tab.sees("Added kim: admin, requester.")
        tab.settle()
        tab.field("Name or email address").fill("lee")
        tab.press("Add")
        tab.sees("Added lee: requester. With no password")

        tab.main.get_by_text("kim · admin, requester").click()
        password(tab, "New password").fill("short")
        form = tab.main.locator(".st-key-person-kim")
        tab.field("Another role", form).fill("finance")
        other.set_roles("kim", ["requester"])
        tab.press("Save")
        expect(form.get_by_text("at least 8 characters")).to_be_in_viewport()
        assert other.people()[0].roles == ["requester"]
        password(tab, "New password").fill(PASSWORD)
        tab.press("Save")
        tab.sees("their change is kept")
        kim = other.people()[0]
        assert (kim.roles, bool(kim.password)) == (["finance", "requester"], True)
        other.set_disabled("kim", True)
        tab.press("Save")
        tab.sees("kim · disabled")
        tab.settle()
        tab.button("Enable").dblclick(delay=400)
        tab.sees("kim · finance, requester")
        tab.settle()
        assert not other.people()[0].disabled

        for number in range(40):
            other.add(f"temp{number:02}", None)
        tab.main.get_by_text("kim · finance, requester").click()
        tab.press("Next")
        tab.sees("temp39")
        expect(tab.main.get_by_role("heading", name="Admin")).to_be_in_viewport()

        seen, theirs = (Rule.read({"name": "Slow", "deadline": time}) for time in ("2d", "45m"))
        other.save_rule(seen)
        open_tab(tab, "Rules").press("Change")
        tab.choose("Remind after", "15 minutes")
        tab.sees("gets a reminder after 15 minutes; is rejected after 2 days")
        other.save_rule(theirs, seen)
        tab.press("Save the rule")
        tab.sees("Someone else has changed or removed “Slow”")
        tab.press("Cancel")
        tab.sees("Any action is rejected after 45 minutes.")

        tab.sidebar.get_by_text("Change password").click()
        password(tab, "Current password").fill(PASSWORD)
        for label in ("New password", "Once more"):
            password(tab, label).fill("a better password")
        tab.press("Change it")
        expect(tab.sidebar).to_contain_text("Your password is changed")
        tab.press("Sign out")
        sign_in("root", "a better password", tab=tab)
        expect(tab.sidebar).to_contain_text("Signed in as root")
    assert "Traceback" not in server.log.read_text()
