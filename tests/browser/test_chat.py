"""Clicks that come twice or late, streaming, failures, and text that must stay text."""

import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.browser.agents import TRAPS
from tests.kit import REFUND, Ledger
from tests.server import Server

AGENTS = ("twice", "talker", "limited", "traps", "quote", "crowd")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    specs = [f"tests.browser.agents:{name}" for name in AGENTS]
    with Server(folder, *specs, TEST_LEDGER=folder) as server:
        yield server


@pytest.fixture
def ledger(server):
    for path in [*server.folder.glob("ledger"), *server.folder.glob("signal-*")]:
        path.unlink()
    return Ledger(server.folder)


@pytest.fixture
def tab(server, ledger, new_tab):
    return new_tab(server.url)


def second_review_still_waits(tab, ledger):
    expect(tab.field("Amount").last).to_have_value("900")
    tab.press("Reject")
    tab.press("Submit")
    tab.replies("Results")
    assert ledger.calls == [REFUND]


@pytest.mark.parametrize("device", ["mouse", "keyboard"])
def test_a_repeated_press_runs_once_and_never_reaches_the_next_review(tab, ledger, device):
    tab.say("Go")
    tab.ready()
    # The worst second press there can be: on the next card's button, the moment that it appears.
    tab.page.evaluate(
        """device => {
            const first = document.querySelector('[class*="st-key-approve-"]').className;
            new MutationObserver((_, watcher) => {
                const holder = document.querySelector('[class*="st-key-approve-"]');
                const next = holder?.className !== first && holder?.querySelector("button");
                if (!next) return;
                watcher.disconnect();
                const box = next.getBoundingClientRect();
                if (device === "keyboard") next.click();
                else document.elementFromPoint(box.x + 9, box.y + 9)?.click();
                window.pressedAgain = true;
            }).observe(document.body, {subtree: true, childList: true, attributes: true});
        }""",
        device,
    )
    if device == "mouse":
        tab.button("Approve").dblclick(delay=30)
    else:
        tab.button("Approve").press("Enter")
        tab.page.keyboard.press("Enter")
    tab.page.wait_for_function("window.pressedAgain")
    second_review_still_waits(tab, ledger)
    expect(tab.main).not_to_contain_text("already")


def test_a_click_in_a_stale_tab_is_refused_by_name(tab, ledger, browser):
    tab.sign("Ben")
    tab.say("Go")
    tab.ready()
    # The second tab hears nothing more from the server until after its click.
    context = browser.new_context()
    held = {"messages": None}

    def relay(socket):
        upstream = socket.connect_to_server()
        held["release"] = lambda: [upstream.send(m) for m in held["messages"][::-1][:1]]
        socket.on_message(
            lambda m: upstream.send(m) if held["messages"] is None else held["messages"].append(m)
        )

    context.route_web_socket("**/_stcore/stream", relay)
    stale = type(tab)(context.new_page()).open(tab.page.url)
    stale.ready()
    held["messages"] = []
    tab.press("Approve")
    expect(tab.field("Amount")).to_have_value("900")
    expect(stale.field("Amount")).to_have_value("80")
    stale.press("Approve")
    stale.page.wait_for_timeout(200)
    held["release"]()
    held["messages"] = None
    stale.sees("Ben already approved this")
    context.close()
    second_review_still_waits(tab, ledger)


def test_what_was_being_typed_stays_when_a_colleague_decides_first(tab, ledger, new_tab):
    tab.sign("Ben")
    tab.say("Go")
    tab.ready()
    slow = new_tab(tab.page.url)
    slow.press("Reject")
    slow.field("Reason (optional)").press_sequentially("Half a thought")
    tab.press("Approve")
    slow.sees("Ben already approved this")
    slow.sees("You wrote: Half a thought")


def test_a_reply_streams_and_can_be_stopped(tab, ledger):
    tab.choose_agent("Talker")
    tab.say("Talk")
    tab.replies("The first half,")
    tab.box.fill("Too early")
    tab.box.press("Enter")
    tab.sees("still working")
    expect(tab.box).to_have_value("Too early")
    tab.press("Stop")
    tab.sees("Guest stopped the assistant.")
    ledger.signal("go-on")
    tab.say("Again")
    tab.replies("and the second.")


def test_a_models_failure_is_a_sentence_with_try_again(tab, ledger):
    tab.choose_agent("Limited")
    tab.say("Hello")
    tab.sees("The model has had too many requests")
    ledger.signal("mended")
    tab.press("Try again")
    tab.replies("Back again.")


def test_text_is_shown_as_written_and_fetches_nothing(tab, ledger):
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.choose_agent("Traps")
    tab.sign(TRAPS[-50:])
    tab.say(TRAPS)
    expect(tab.field("Text")).to_have_value(TRAPS)
    expect(tab.main.get_by_text(TRAPS, exact=True).locator("visible=true")).to_have_count(2)
    tab.sees(f"Its author says: “{TRAPS}”")
    title = tab.sidebar.locator(".st-key-hitl-current button").first.inner_text()
    assert TRAPS[:70] in title.replace("\u2060", "")
    tab.press("Approve")
    tab.sees(f"Noted: {TRAPS}")
    assert ledger.calls == [("note", {"text": TRAPS})]
    expect(tab.page.locator("img:not(.stLogo)")).to_have_count(0)
    assert not [url for url in asked if "picture" in url]


def test_the_server_answers_only_under_its_own_name_and_only_for_offered_files(server):
    for path, host, status in [("/", "elsewhere.example", 400), ("/files/x/1/0", "localhost", 404)]:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(
                urllib.request.Request(server.url + path, headers={"Host": host})
            )
        assert refusal.value.code == status


@pytest.mark.parametrize(("kind", "answer"), [("Yes or no", "False"), ("Number", "1200.5")])
def test_a_start_form_leads_to_a_question_whose_answer_keeps_its_type(tab, kind, answer):
    tab.choose_agent("Quote")
    expect(tab.box).to_have_count(0)
    tab.field("Item").fill("Pens")
    tab.press("Start")
    tab.ready()
    expect(tab.cards).to_contain_text("Item: Pens")
    if kind == "Number":
        tab.cards.get_by_text(kind).click()
        tab.field("Answer", tab.cards).fill("1,200.50")
    else:
        tab.cards.get_by_text("No", exact=True).click()
    tab.press("Submit")
    tab.replies(f"Answer: {answer}")
    tab.sees("Start again")
    expect(tab.field("Item")).to_be_hidden()


def test_a_review_too_large_to_show_is_rejected_in_one_press(tab, ledger):
    tab.choose_agent("Crowd")
    tab.say("Go")
    tab.sees("Refund (101 times)")
    tab.press("Reject all")
    tab.replies("rejected")
    assert ledger.calls == []


def test_a_press_in_the_sidebar_that_comes_with_a_typed_field_is_followed(tab):
    tab.say("Go")
    tab.ready()
    tab.field("Amount").fill("5")
    # As on a touch screen, where the field loses the focus in the same instant.
    tab.button("New conversation").evaluate("it => { document.activeElement.blur(); it.click() }")
    expect(tab.cards).to_have_count(0)
    tab.sees("What can you do?")
