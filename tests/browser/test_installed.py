"""`hitl serve` from an installed package, far from the checkout."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.server import ROOT, Server


def run(*command, **options):
    subprocess.run([*map(str, command)], check=True, capture_output=True, **options)


@pytest.fixture
def source(tmp_path):
    ignore = shutil.ignore_patterns(".venv*", ".git", ".hitl", ".env", "*_cache", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=ignore)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command_serves_the_same_app(tmp_path, source, new_tab, origin):
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if origin == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    target = tmp_path / "installed"
    run(*pip, "install", *offline, "--target", target, package)
    shutil.rmtree(source)

    (elsewhere := tmp_path / "elsewhere").mkdir()
    command = [sys.executable, target / "bin/hitl", "serve", "--port"]
    with Server(elsewhere, command=command, PYTHONPATH=target) as server:
        tab = new_tab(server.url)
        tab.say("Draft a notice: Hello")
        expect(tab.button("Approve")).to_have_css("background-color", "rgb(15, 107, 92)")
        tab.press("Approve")
        tab.sees("Done")
        assert server.files("notices") == ["Hello"]
