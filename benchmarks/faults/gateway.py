"""Kills, cut connections and retries around the approval of a call through the MCP gateway."""

import argparse
import gc
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx

from benchmarks.faults.ledger import Ledger
from benchmarks.gateway import BANK_KEY, Call, Child, bank, desk, tokens

FAULTS = ("kill the desk", "cut", "retry", "kill the desk", "kill the server", "kill while asking")
# A cut at the moment when a result leaves makes the retry a new call. Its card must warn of that.
SECOND = "Second cards"
BROKEN = ("Second effects", "Second cards with no warning", "Wrong results", "Wrong keys")


class Campaign:
    """Plays rounds against one desk and one bank."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.counts = Counter(dict.fromkeys(("Rounds", SECOND, *BROKEN), 0))
        self._chance, self._ledger = random.Random(seed), Ledger(folder / "ledger")
        self._token, ben = tokens(folder, "bot", "ben")
        self._bank = Child(lambda: bank(self._ledger))
        self._desk = Child(lambda: desk(folder, self._bank.url))
        self._ben = httpx.Client(
            base_url=self._desk.url.removesuffix("/mcp"),
            headers={"Authorization": f"Bearer {ben}", "Connection": "close"},
            timeout=60,
        )

    def close(self) -> None:
        self._desk.close()
        self._bank.close()

    def play(self, order: int, fault: str) -> None:
        """Have one payment approved, with this fault at a random moment, and count what came."""
        second_cards = self.counts[SECOND]
        calls = [self._call(order) for _ in range(3 if fault == "retry" else 1)]
        if fault == "kill while asking":
            time.sleep(self._chance.uniform(0, 0.06))
            self._desk.restart()
            calls.append(self._call(order))
        deadline = time.monotonic() + 60
        while not (cards := self._cards()):
            assert time.monotonic() < deadline, f"order {order} got no card"
            time.sleep(0.02)
        self._decide(cards[0], "approve")
        time.sleep(self._chance.uniform(0, 0.2))
        if fault in ("kill the desk", "kill the server"):
            (self._desk if fault == "kill the desk" else self._bank).restart()
        results = [call.result(0.001 if fault == "cut" else 0.5) for call in calls]
        while not (final := [r for r in results if r and "No result yet" not in str(r)]):
            assert time.monotonic() < deadline, f"order {order} got no result"
            self._reject_cards()
            results = [self._call(order).result(0.5)]
        self._reject_cards()
        paid = [one for one in self._ledger.events() if one["order"] == order]
        has_result = final[0].get("structuredContent") == {"paid": order}
        is_denied = "Not run" in str(final[0]) and second_cards == self.counts[SECOND]
        is_true = bool(paid) if has_result else not (paid and is_denied)
        self.counts.update(["Rounds", fault, "Got the result" if has_result else "Got an error"])
        self.counts["Second effects"] += len(paid) > 1
        self.counts["Wrong results"] += not is_true
        self.counts["Wrong keys"] += any(one["key"] != BANK_KEY for one in paid)

    def _call(self, order: int) -> Call:
        return Call(self._desk.port, self._token, order)

    def _cards(self) -> list[dict]:
        return self._ben.get("/reviews").json()["items"]

    def _decide(self, card: dict, decision: str) -> None:
        body = {"decisions": [{"type": decision}]}
        self._ben.post(f"/reviews/{card['id']}/decisions", json=body).raise_for_status()

    def _reject_cards(self) -> None:
        for card in self._cards():
            in_doubt = card["actions"][0]["kind"] == "uncertain"
            self.counts["A person was asked" if in_doubt else SECOND] += 1
            [explanation] = self._ben.get(f"/reviews/{card['id']}").json()["explanations"]
            is_warned = any(one["code"] == "repeated" for one in explanation["warnings"])
            self.counts["Second cards with no warning"] += not (in_doubt or is_warned)
            self._decide(card, "reject")


def main() -> int:
    """Run the campaign, and return the exit status."""
    parser = argparse.ArgumentParser("python -m benchmarks.faults.gateway", description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder, closing(Campaign(Path(folder), args.seed)) as one:
        for order in range(args.rounds):
            one.play(order, FAULTS[order % len(FAULTS)])
    print("\n".join(f"{name}: {count}" for name, count in one.counts.items()))
    return int(any(one.counts[name] for name in BROKEN))


if __name__ == "__main__":
    sys.exit(main())
