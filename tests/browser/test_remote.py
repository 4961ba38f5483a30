"""Every allowed decision, taken in the chat, for an agent on another server."""

from playwright.sync_api import expect

from tests.remote.servers import Proxy, unique
from tests.server import Server


def card_for(tab, order):
    expect(tab.field("Order")).to_have_value(order)
    tab.ready()


def approve_edit_and_reject(tab, approved, edited, rejected):
    card_for(tab, approved)
    tab.press("Approve")

    card_for(tab, edited)
    tab.field("Amount").fill("5.5")
    tab.field("Amount").blur()
    tab.press("Edit")
    expect(tab.cards.locator("ins")).to_have_text("5.5")
    tab.press("Submit")

    card_for(tab, rejected)
    tab.press("Reject")
    tab.press("Submit")


def test_each_decision_on_an_agent_server(tmp_path, new_tab, agent_server):
    orders = [unique() for _ in range(4)]
    with Server(tmp_path, f"{agent_server.spec}#refunds") as server:
        tab = new_tab(server.url)
        tab.sign("Ana")
        tab.say(" ".join(orders))
        approve_edit_and_reject(tab, *orders[:3])
        card_for(tab, orders[3])
        tab.press("Respond")
        tab.field("Your answer").fill("Paid in cash")
        tab.field("Your answer").blur()
        tab.press("Submit")
        tab.replies("Paid in cash")
        tab.replies(f"Refunded 5.5 on {orders[1]}")
    assert [agent_server.amounts(order) for order in orders] == [[80.0], [5.5], [], []]


def test_each_decision_over_ag_ui_and_a_cut_connection(tmp_path, new_tab, ag_ui_agent):
    orders = [unique() for _ in range(4)]
    with Proxy(ag_ui_agent) as proxy, Server(tmp_path, proxy.spec) as server:
        tab = new_tab(server.url)
        tab.sign("Ana")
        tab.say(" ".join(orders))
        approve_edit_and_reject(tab, *orders[:3])
        card_for(tab, orders[3])
        expect(tab.button("Respond")).to_have_count(0)
        proxy.cut_once("request")
        tab.press("Approve")
        tab.sees("This may already have happened")
        tab.ready()
        tab.press("Run it again")
        tab.press("Submit")
        tab.replies(f"Refunded 80.0 on {orders[3]}")
    assert [ag_ui_agent.amounts(order) for order in orders] == [[80.0], [5.5], [], [80.0]]
