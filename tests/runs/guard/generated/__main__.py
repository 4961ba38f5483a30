"""Plays seeded conversations on the desk and on plain LangGraph, and prints what differed."""

import argparse
import logging
import sys
import tempfile
from collections import Counter

from .playing import play

SIDE_BY_SIDE = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=100, help="how many cases")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", nargs="+", type=int, help="only these, with the desk's log")
    args = parser.parse_args()
    seeds = args.seeds or range(args.first, args.first + args.count)
    if not args.seeds:
        logging.disable(logging.ERROR)
    verdicts = []
    for start in range(0, len(seeds), SIDE_BY_SIDE):
        with tempfile.TemporaryDirectory() as folder:
            played = play(seeds[start : start + SIDE_BY_SIDE], f"{folder}/desk.db")
        for verdict in played:
            if verdict.faults or args.seeds:
                print(verdict, end="\n\n", flush=True)
        verdicts += played
    _print_counts(verdicts)
    return int(any(verdict.faults for verdict in verdicts))


def _print_counts(verdicts):
    wrong = [verdict for verdict in verdicts if verdict.faults]
    if wrong:
        for title, keys in {"shape": lambda c: [c.name], "trait": lambda c: c.traits()}.items():
            played = Counter(key for verdict in verdicts for key in keys(verdict.case))
            failed = Counter(key for verdict in wrong for key in keys(verdict.case))
            print(f"By {title}:")
            for key, count in failed.most_common():
                print(f"  {count} of {played[key]}: {key}")
        kinds = Counter(kind for verdict in wrong for kind in verdict.faults)
        print("By fault:", ", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
    apart = [verdict for verdict in verdicts if verdict.case.unrecognisable]
    closed = sum(verdict.failed_closed and not verdict.faults for verdict in apart)
    print(f"{len(apart)} cases change an approved call's values: {closed} failed closed.")
    print(f"{len(wrong)} of {len(verdicts)} cases went wrong.")


if __name__ == "__main__":
    sys.exit(main())
