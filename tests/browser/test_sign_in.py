import re
from types import SimpleNamespace

import httpx
import pytest
from langchain.tools import tool
from playwright.sync_api import expect

from hitl import Desk
from hitl.ui.app.routes import file_url
from hitl.ui.auth.identity import COOKIE
from tests.browser.tab import DESKTOP, Tab
from tests.kit import REFUND, agent, calls, refund
from tests.oidc import Provider
from tests.server import Server

PASSWORD = "correct horse"
FORM = "Sign in to Approval Desk"
PEOPLE = {
    "ana": "requester",
    "fay": "requester",
    "ben": "reviewer",
    "cy": "finance",
    "eve": "auditor",
    "root": "admin",
}


def sign_in(name, password=PASSWORD, *, tab):
    """Fill in and send the form that the tab shows."""
    expect(tab.sidebar).to_be_hidden()
    tab.field("Name").fill(name)
    tab.page.get_by_label("Password").fill(password)
    with tab.page.expect_navigation():
        tab.press("Sign in")
    return tab


@tool(response_format="content_and_artifact")
def receipt() -> tuple[str, dict]:
    """Makes a receipt."""
    return "Made.", {"files": ["receipt.txt"]}


clerk = agent(
    calls(REFUND),
    calls(("receipt", {})),
    calls(REFUND),
    tools=[refund, receipt],
    review={"refund": True},
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A desk where Ana's conversation has a decision, a file and an open review."""
    folder = tmp_path_factory.mktemp("sign-in")
    (folder / "files").mkdir()
    (folder / "files/receipt.txt").write_text("80 refunded")
    with pytest.MonkeyPatch.context() as patch, Provider() as provider:
        patch.chdir(folder)
        patch.setenv("TEST_LEDGER", str(folder))
        with Desk.open({"clerk": clerk}, folder / "desk.db") as desk:
            admin = desk.admin(None)
            for name, role in PEOPLE.items():
                admin.add(name, PASSWORD, [role])
            admin.add("kim@example.com", None, ["auditor"])
            thread = desk.start("clerk", by="ana")
            desk.send(thread, "Refund Mr Okafor", by="ana")
            desk.wait(thread)
            desk.decide(desk.pending(thread)[0].id, [{"type": "approve"}], by="ben")
            assert desk.wait(thread) == "waiting"
            [made] = [entry for entry in desk.transcript(thread) if entry.details.get("files")]
            provider.configure(folder)
            settings = {"HITL_DATA_DIR": folder, "HITL_URL": "https://desk.example"}
            with Server(folder, "tests.browser.test_sign_in:clerk", **settings) as server:
                patch.undo()
                file = f"{server.url}/{file_url(thread, made.id, 0)}"
                yield SimpleNamespace(
                    url=server.url, thread=thread, file=file, admin=admin, provider=provider
                )
            assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def context(browser):
    """Unlike `new_tab`, it keeps the browser's cache: these tests load the app many times."""
    with browser.new_context(viewport=DESKTOP) as context:
        yield context


@pytest.fixture
def tab(context):
    yield Tab(context.new_page())
    for page in context.pages:
        page.close()
    context.clear_cookies()


def post(site, name="ana", headers=None, **form):
    form = {"username": name, "password": PASSWORD, **form}
    return httpx.post(f"{site.url}/sign-in", data=form, headers=headers)


def downloads(site):
    export = f"{site.url}/export/audit.csv"
    whole = f"{site.url}/export/conversation/{site.thread}.json"
    return [site.file, export, f"{export}?thread_id={site.thread}", whole]


def follow(tab, link):
    """Go to a page as the Back button does, which is far quicker than loading the app again."""
    tab.page.evaluate(
        "link => { history.pushState({}, '', link); dispatchEvent(new PopStateEvent('popstate')) }",
        link,
    )


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        ("nobody", [401, 401, 401]),
        ("ana", [200, 403, 200]),
        ("fay", [404, 403, 404]),
        ("ben", [200, 403, 200]),
        ("cy", [404, 403, 404]),
        ("eve", [200, 200, 200]),
        ("root", [404, 403, 404]),
    ],
)
def test_a_file_and_the_exports_get_the_desks_answer(site, name, statuses):
    cookies = {"hitl_name": "eve", **post(site, name).cookies}
    answers = [httpx.get(address, cookies=cookies) for address in downloads(site)]
    assert [answer.status_code for answer in answers] == [*statuses, statuses[0]]
    for answer, content in zip(answers, ["80 refunded", "1042", "1042", "1042"], strict=True):
        assert (content in answer.text) == answer.is_success
    assert httpx.get(f"{site.url}/api/v1/reviews", cookies=cookies).status_code == 401


MISSING = "no such conversation"
REFUSALS = {
    "Inbox": "You need the reviewer role",
    "Audit": "You need the auditor role",
    "Admin": "You need the admin role",
}


@pytest.mark.parametrize(
    ("name", "offered", "content", "anas_thread"),
    [
        ("fay", "Chat", "Clerk", "That link leads to no conversation"),
        ("ben", "Inbox", "ana wrote to Clerk", "Refund Mr Okafor"),
        ("cy", "Inbox", "Nothing is waiting", MISSING),
        ("eve", "Audit", "ben approved", "Refund Mr Okafor"),
        ("root", "Admin", "People", MISSING),
    ],
)
def test_each_role_gets_its_pages_and_the_desks_refusal_on_the_others(
    site, tab, name, offered, content, anas_thread
):
    cookie = {"name": COOKIE, "value": post(site, name).cookies[COOKIE], "url": site.url}
    tab.page.context.add_cookies([cookie])
    tab.page.goto(f"{site.url}/?thread={site.thread}")
    tab.sees(anas_thread)
    expect(tab.sidebar).to_contain_text(f"Signed in as {name}")
    expect(tab.field("Your name")).to_have_count(0)
    assert ("Okafor" in tab.page.content()) == ("Okafor" in anas_thread)
    for page, refusal in REFUSALS.items():
        follow(tab, f"/{page.lower()}")
        tab.sees(content if page == offered else refusal)
        if page != offered:
            expect(tab.sidebar.get_by_role("link", name=page)).to_have_count(0)
    follow(tab, f"/lab?thread={site.thread}")
    tab.sees("Raw payload" if "Okafor" in anas_thread else "That link leads to no conversation")
    tab.page.goto(site.url)
    tab.sees(content)
    assert tab.page.url.partition("?")[0] == f"{site.url}/{offered.lower()}".removesuffix("chat")


def test_a_cold_link_asks_first_and_a_sign_in_lasts_until_any_tab_ends_it(site, tab):
    tab.open(f"{site.url}/inbox?name=ben")
    tab.sees(FORM)
    assert "Okafor" not in tab.page.content()
    for link in ("/audit", "/admin", "/inbox?name=ben"):
        follow(tab, link)
        expect(tab.page.locator("[name=next]")).to_have_value(re.compile(link.partition("?")[0]))
    sign_in("ben", "a wrong guess", tab=tab).sees("That name or password is not right")
    sign_in("Ben", tab=tab).sees("Refund Mr Okafor")
    assert tab.page.url.startswith(f"{site.url}/inbox")
    tab.page.reload()
    tab.sees("Refund Mr Okafor")

    second = Tab(tab.page.context.new_page())
    second.page.goto(f"{site.url}/admin")
    second.sees(REFUSALS["Admin"])
    site.admin.set_roles("ben", ["reviewer", "auditor"])
    expect(tab.sidebar.get_by_role("link", name="Audit")).to_be_visible()
    site.admin.set_roles("ben", ["reviewer"])
    second.press("Sign out")
    second.sees(FORM)
    tab.sees(FORM)
    expect(tab.main).not_to_contain_text("Okafor")
    assert tab.page.request.get(site.file).status == 401


def test_a_provider_signs_in_only_verified_addresses_that_have_an_account(site, tab):
    tab.open(f"{site.url}/audit")
    for claims, words, status in [
        ({"email": "lee@example.com"}, "lee@example.com has no active account", 401),
        ({"email": "kim@example.com", "email_verified": False}, "has not verified kim@", 401),
        ({"email": "Kim@example.com", "email_verified": True}, "ben approved", 200),
    ]:
        site.provider.claims = claims
        tab.press("Continue with your organisation")
        tab.sees(words)
        assert [tab.page.request.get(link).status for link in downloads(site)] == [status] * 4
    expect(tab.sidebar).to_contain_text("Signed in as kim@example.com")

    kept = {cookie["name"]: cookie["value"] for cookie in tab.page.context.cookies()}
    second = Tab(tab.page.context.new_page()).open(site.url)
    second.press("Sign out")
    tab.sees(FORM)
    assert httpx.get(site.file, cookies=kept).status_code == 401

    link = f"{site.url}/?thread={site.thread}"
    second.sees(FORM)
    second.open(link).sees(FORM)
    assert "Okafor" not in second.page.content()
    second.press("Continue with your organisation")
    second.sees("Refund Mr Okafor")
    assert second.page.url == link


def test_an_address_may_come_from_user_info_and_its_account_stays_with_one_subject(site, tab):
    site.admin.add("lou@example.com", None, ["auditor"])

    def sign_on(subject, told_for, words):
        site.provider.claims = {"sub": subject}
        site.provider.user_info = {"sub": told_for, "email": "lou@example.com"}
        tab.page.context.clear_cookies()
        tab.open(f"{site.url}/audit").press("Continue with your organisation")
        tab.sees(words)

    sign_on("old", "someone else", "did not give your email address")
    sign_on("old", "old", "ben approved")
    sign_on("new", "new", "belongs to another sign-in")
    assert tab.page.request.get(site.file).status == 401


def test_the_cookie_is_hidden_from_scripts_and_secure_under_https(site):
    plain = post(site).headers["set-cookie"]
    assert "HttpOnly" in plain and "SameSite=lax" in plain and "Secure" not in plain
    proxied = post(site, headers={"Host": "desk.example", "Origin": "https://desk.example"})
    assert "Secure" in proxied.headers["set-cookie"]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ({"headers": {"Origin": "http://elsewhere.example"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
        ({"headers": {"Sec-Fetch-Site": "same-site"}}, 403),
        ({"headers": {"Host": "elsewhere.example"}}, 400),
        ({"password": "x" * 40_000}, 413),
        ({"name": "kim@example.com", "password": ""}, 303),
    ],
)
def test_a_foreign_or_faulty_post_signs_nobody_in(site, sent, status):
    answer = post(site, **sent)
    assert (answer.status_code, {*answer.cookies.keys()} - {"hitl_tried"}) == (status, set())


def test_signing_in_leads_only_to_our_own_pages(site):
    assert post(site, next="/inbox?review=7").headers["location"] == "/inbox?review=7"
    for link in ("//elsewhere.example", "/\\elsewhere.example", "https://elsewhere.example"):
        assert post(site, next=link).headers["location"] == "/"
