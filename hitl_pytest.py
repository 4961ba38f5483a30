"""The pytest plugin, which collects scenario files as tests.

Every pytest run loads it, so it stands outside `hitl` and imports that only to play a scenario.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hitl.lab.replaying import ScenarioPlayer

_MARKER = re.compile(rb"""(?:^|\r)(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)*["']?hitl_scenario\b""", re.M)
_NOTES = "hitl_notes"
_PLAYER: "pytest.StashKey[ScenarioPlayer]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the options that name agents, for when the desk's settings do not."""
    summary = "an agent for scenario files: file.py:name, module:name or a langgraph.json"
    group = parser.getgroup("hitl", "Approval Desk scenarios")
    group.addoption("--hitl-agent", action="append", default=[], metavar="SPEC", help=summary)
    parser.addini("hitl_agents", f"on each line, {summary}", type="linelist")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    """Collect a YAML file only if it has the key that marks a scenario."""
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return None
    try:
        with file_path.open("rb") as file:
            # Without its zero bytes, the key is the same in every encoding.
            marked = _MARKER.search(file.read(2**20).replace(b"\0", b""))
    except OSError:
        return None
    return ScenarioFile.from_parent(parent, path=file_path) if marked else None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Show the reworded texts of the scenarios that did not fail."""
    stats = terminalreporter.stats
    for report in (*stats.get("passed", []), *stats.get("skipped", [])):
        if notes := dict(getattr(report, "user_properties", ())).get(_NOTES):
            terminalreporter.write_line(notes)


class ScenarioFile(pytest.File):
    """A scenario file, which holds one test."""

    def collect(self) -> list[pytest.Item]:
        return [ScenarioItem.from_parent(self, name=self.path.stem)]


class ScenarioItem(pytest.Item):
    """A test that fails with the scenario's first departure, or with the error in its file."""

    def setup(self) -> None:
        """Play the file. A failure here is pytest's "error": neither a pass nor a failed test."""
        from hitl.errors import SetupError
        from hitl.lab import reading

        self._failure = ""
        try:
            result = _player(self.config).play(reading.read(self.path))
        except SetupError as error:
            self._failure = str(error)
            return
        report = "\n".join(f"{self.path}, {finding}" for finding in result.findings)
        if result.verdict == "unjudged":
            pytest.fail(f"Could not be judged: {report}", pytrace=False)
        elif result.verdict == "departed":
            self._failure = report
        elif report:
            self.user_properties.append((_NOTES, report))
        if result.verdict == "unchecked":
            pytest.skip("It took the saved actions, with text that is not checked.")

    def runtest(self) -> None:
        if self._failure:
            pytest.fail(self._failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.name}"


def _player(config: pytest.Config) -> "ScenarioPlayer":
    from hitl.lab.replaying import ScenarioPlayer

    if _PLAYER not in config.stash:
        config.stash[_PLAYER] = ScenarioPlayer(
            config.getoption("hitl_agent") or config.getini("hitl_agents")
        )
        config.add_cleanup(config.stash[_PLAYER].close)
    return config.stash[_PLAYER]
