"""The results of replaying scenario files, as text and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from xml.etree import ElementTree

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class Outcome:
    """The result of one file's replays. `error` says why the file or its agent is broken."""

    path: Path
    passed: int = 0
    departures: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0

    @property
    def verdict(self) -> str:
        """One of passed, departed and broken."""
        return "broken" if self.error else "departed" if self.departures else "passed"

    @property
    def detail(self) -> str:
        """The error, or else each different departure once, the commonest first."""
        counted = Counter(self.departures).most_common()
        lines = (text if times == 1 else f"{times} times: {text}" for text, times in counted)
        return self.error or "\n".join(lines)

    def __str__(self) -> str:
        tries = self.passed + len(self.departures)
        rate = f"  {self.passed} of {tries} passed ({self.passed / tries:.0%})" if tries > 1 else ""
        return f"{self.verdict:8}  {self.path}{rate}\n{indent(self.detail, '    ')}".rstrip()


def summary(outcomes: Sequence[Outcome]) -> str:
    """Return how many files had each verdict."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    return ", ".join(f"{counts[v]} {v}" for v in ("passed", "departed", "broken") if counts[v])


def junit(outcomes: Sequence[Outcome]) -> bytes:
    """Return a JUnit report with one test case for each file."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    totals = {"tests": len(outcomes), "failures": counts["departed"], "errors": counts["broken"]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(n) for k, n in totals.items()})
    suite.set("name", "hitl replay")
    for outcome in outcomes:
        name, took = _NOT_XML.sub("\ufffd", str(outcome.path)), f"{outcome.seconds:.3f}"
        case = ElementTree.SubElement(suite, "testcase", classname="hitl", name=name, time=took)
        if outcome.verdict != "passed":
            first = _NOT_XML.sub("\ufffd", outcome.detail).partition("\n")[0]
            tag = "error" if outcome.error else "failure"
            element = ElementTree.SubElement(case, tag, message=first)
            element.text = _NOT_XML.sub("\ufffd", str(outcome))
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
