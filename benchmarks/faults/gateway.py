"""Kills, cut connections and retries around the approval of a call through the MCP gateway.

Two server processes share the database, and each request goes to either.
"""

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

FAULTS = (
    "retry",
    "cut",
    "lose the result",
    "kill the desks",
    "kill the server",
    "kill while asking",
    "kill the desks",
)
SECOND = "Second cards"
BROKEN = ("Second effects", SECOND, "Wrong results", "Wrong keys")


class Campaign:
    """Plays rounds against two desks and one bank."""

    def __init__(self, folder: Path, database: str, seed: int) -> None:
        self.counts = Counter(dict.fromkeys(("Rounds", *BROKEN), 0))
        self._chance, self._ledger = random.Random(seed), Ledger(folder / "ledger")
        self._token, ben = tokens(database, "bot", "ben")
        self._bank = Child(lambda: bank(self._ledger))
        self._desks = [Child(lambda: desk(folder, database, self._bank.url)) for _ in range(2)]
        self._ben = httpx.Client(
            headers={"Authorization": f"Bearer {ben}", "Connection": "close"},
            timeout=60,
        )

    def close(self) -> None:
        for child in (*self._desks, self._bank):
            child.close()

    def play(self, order: int, fault: str) -> None:
        """Have one payment approved, with this fault at a random moment, and count what came."""
        calls = [self._call(order) for _ in range(3 if fault == "retry" else 1)]
        if fault == "kill while asking":
            time.sleep(self._chance.uniform(0, 0.06))
            self._restart_desks()
            calls.append(self._call(order))
        deadline = time.monotonic() + 60
        while not (cards := self._cards()):
            assert time.monotonic() < deadline, f"order {order} got no card"
            time.sleep(0.02)
        self._decide(cards[0], "approve")
        time.sleep(self._chance.uniform(0, 0.2))
        if fault == "kill the desks":
            self._restart_desks()
        elif fault == "kill the server":
            self._bank.restart()
        elif fault == "lose the result":  # the desk sees a client that took it
            while "No result yet" in str(calls.pop().result()):
                calls.append(self._call(order))
        results = [call.result(0.001 if fault == "cut" else 60) for call in calls]
        while not (final := [r for r in results if r and "No result yet" not in str(r)]):
            assert time.monotonic() < deadline, f"order {order} got no result"
            self._reject_cards()
            results = [self._call(order).result()]
        self._reject_cards()
        paid = [one for one in self._ledger.events() if one["order"] == order]
        has_result = final[0].get("structuredContent") == {"paid": order}
        is_denied = "Not run" in str(final[0])
        is_true = bool(paid) if has_result else not (paid and is_denied)
        self.counts.update(["Rounds", fault, "Got the result" if has_result else "Got an error"])
        self.counts["Second effects"] += len(paid) > 1
        self.counts["Wrong results"] += not is_true
        self.counts["Wrong keys"] += any(one["key"] != BANK_KEY for one in paid)

    def _restart_desks(self) -> None:
        for child in self._desks:
            child.restart()

    def _api(self, path: str) -> str:
        return self._chance.choice(self._desks).url.removesuffix("/mcp") + path

    def _call(self, order: int) -> Call:
        return Call(self._chance.choice(self._desks).port, self._token, order)

    def _cards(self) -> list[dict]:
        return self._ben.get(self._api("/reviews")).json()["items"]

    def _decide(self, card: dict, decision: str) -> None:
        body = {"decisions": [{"type": decision}]}
        self._ben.post(self._api(f"/reviews/{card['id']}/decisions"), json=body).raise_for_status()

    def _reject_cards(self) -> None:
        for card in self._cards():
            in_doubt = card["actions"][0]["kind"] == "uncertain"
            self.counts["A person was asked" if in_doubt else SECOND] += 1
            self._decide(card, "reject")


def main() -> int:
    """Run the campaign, and return the exit status."""
    parser = argparse.ArgumentParser("python -m benchmarks.faults.gateway", description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", help="an empty one; by default a new SQLite file")
    args = parser.parse_args()
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        database = args.database or f"{folder}/desk.db"
        with closing(Campaign(Path(folder), database, args.seed)) as one:
            for order in range(args.rounds):
                one.play(order, FAULTS[order % len(FAULTS)])
    print("\n".join(f"{name}: {count}" for name, count in one.counts.items()))
    return int(any(one.counts[name] for name in BROKEN))


if __name__ == "__main__":
    sys.exit(main())
