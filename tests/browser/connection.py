"""A slow or dead connection, for a page that was opened with `SLOW_SOCKET` as its init script."""

from contextlib import contextmanager

# A slow connection. While `held` names a direction, the messages that go that way wait.
SLOW_SOCKET = """
    Object.assign(window, { held: null, waiting: [], sent: 0, sockets: [] });
    window.WebSocket = class extends WebSocket {
        constructor(...args) {
            super(...args);
            sockets.push(this);
            this.addEventListener("message", (event) => {
                if (held !== "answers") return;
                event.stopImmediatePropagation();
                waiting.push(() => this.dispatchEvent(new MessageEvent("message", event)));
            });
        }
        send(data) {
            const copy = data.slice();
            sent += 1;
            held === "requests" ? waiting.push(() => super.send(copy)) : super.send(copy);
        }
    };
"""


@contextmanager
def holding(tab, direction):
    tab.page.evaluate("direction => held = direction", direction)
    yield
    tab.page.evaluate("held = null; waiting.splice(0).forEach((deliver) => deliver())")


def drop_requests(tab):
    """Lose all that the page sends until it connects again, without its noticing."""
    tab.page.evaluate("() => { sockets.at(-1).send = () => {} }")
