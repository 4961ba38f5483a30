"""Finds a Chromium: the system's, else Playwright's. As a program, it exits 1 without one."""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

# The headless shell opens a page with half the processor time.
_NAMES = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)


def find(playwright):
    for name in (os.environ.get("CHROMIUM", ""), *_NAMES):
        if found := shutil.which(name):
            return found
    own = playwright.chromium.executable_path
    return own if Path(own).exists() else None


def launch(playwright):
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return playwright.chromium.launch(
        executable_path=find(playwright), args=[offline, "--disable-gpu"]
    )


if __name__ == "__main__":
    with sync_playwright() as playwright:
        sys.exit(0 if find(playwright) else 1)
