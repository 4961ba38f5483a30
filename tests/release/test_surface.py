"""Programs that were written from the release's manual keep working."""

import copy
import json
import tomllib
from pathlib import Path

import pytest

from hitl import Desk, DeskError
from tests.release import surface
from tests.server import ROOT

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text(encoding="utf-8"))


def test_no_name_flag_route_or_field_is_lost_and_none_is_newly_required():
    assert surface.breaks(RELEASED["parts"], surface.describe()) == []


def test_additions_pass_and_removals_fail():
    today = copy.deepcopy(RELEASED["parts"])
    today["Desk.archive"] = {"has": [], "needs": ["argument 1"]}
    today["Desk.start"]["has"].append("colour by keyword")
    assert surface.breaks(RELEASED["parts"], today) == []

    del today["GET /audit"]
    today["$ hitl serve"]["has"].remove("--port")
    today["Desk.start"]["needs"].append("title")
    assert surface.breaks(RELEASED["parts"], today) == [
        "Desk.start now needs title",
        "$ hitl serve has lost --port",
        "GET /audit is gone",
    ]


def test_the_distribution_keeps_its_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert (project["name"], "hitl" in project["scripts"]) == ("hitl-desk", True)
    assert project["entry-points"]["pytest11"]["hitl_pytest"] == "hitl_pytest"
    assert {"mcp", "postgres"} <= project["optional-dependencies"].keys()


def test_every_setting_is_still_known(monkeypatch, caplog):
    """The desk refuses a name that it does not know in `hitl.toml`, and warns of a variable."""
    Path("hitl.toml").write_text("".join(f'{name} = ""\n' for name in RELEASED["settings"]))
    for name in RELEASED["settings"]:
        monkeypatch.setenv(f"HITL_{name.upper()}", "")
    Desk.open(["office"]).close()
    assert "HITL_" not in caplog.text

    Path("hitl.toml").write_text('colour = ""\n')
    with pytest.raises(DeskError, match="colour"):
        Desk.open(["office"])
