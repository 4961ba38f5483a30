"""A measured row, its goal, and the Markdown table of them all."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the table. `holds` is None where there is no goal."""

    measure: str
    ours: str = ""
    beside: str = ""
    ratio: str = ""
    goal: str = ""
    holds: bool | None = None
    broken: bool = False  # wrong at any size, and not merely slow


def times(measure: str, ours: float, beside: float, what: str, most: float | None) -> Row:
    """Two times in seconds, where ours may be at most `most` times the other."""
    return _row(measure, duration(ours), f"{duration(beside)}, {what}", ours / beside, most)


def sizes(measure: str, ours: int, beside: int, what: str, most: float | None) -> Row:
    """Two sizes in bytes, where ours may be at most `most` times the other."""
    mine, other = (f"{size / 1e6:,.2f} MB" for size in (ours, beside))
    return _row(measure, mine, f"{other}, {what}", ours / beside, most)


def duration(seconds: float) -> str:
    """A time, in the unit that suits it."""
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def table(rows: list[Row], judged: bool) -> str:
    """The rows in Markdown."""
    lines = [["Measure", "Ours", "Beside", "Ratio", "Goal", "Holds"], ["---"] * 6]
    for row in rows:
        verdict = {True: "yes", False: "**no**", None: ""}[row.holds if judged else None]
        cells = [row.measure, row.ours, row.beside, row.ratio, row.goal]
        lines.append([*cells, "**broken**" if row.broken else verdict])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def progress(words: str) -> None:
    """Say how far the run is, away from the table."""
    print(words, file=sys.stderr, flush=True)


def _row(measure: str, ours: str, beside: str, ratio: float, most: float | None) -> Row:
    if most is None:
        return Row(measure, ours, beside, f"{ratio:.2f}×")
    return Row(measure, ours, beside, f"{ratio:.2f}×", f"at most {most:g}×", ratio <= most)
