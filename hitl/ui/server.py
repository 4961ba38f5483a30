"""The server's one desk, open from before the first browser connects until it shuts down."""

import asyncio
import importlib.util
import logging
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from hitl.desk import Desk
from hitl.errors import SetupError

log = logging.getLogger(__name__)

_opening = threading.Lock()
_desk: Desk | None = None


def desk() -> Desk:
    """The desk, opened from the settings unless one was handed in."""
    global _desk
    with _opening:
        _desk = _desk or Desk.open()
        return _desk


def use(given: Desk | None) -> None:
    """Have the pages show this desk."""
    global _desk
    _desk = given


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    """Open the desk, so that unfinished runs go on with no browser, and close it at the end."""
    try:
        await asyncio.to_thread(desk)
    except SetupError as error:
        log.error("%s", error)  # each page tries again, and shows this
    try:
        yield
    finally:
        if _desk:
            await asyncio.to_thread(_desk.close)


def serve(given: Desk, options: dict[str, Any]) -> None:
    """Serve `app.py` on this desk, with these Streamlit options, until interrupted."""
    use(given)
    package = Path(__file__).parent.parent
    script = next(p for p in (package / "_site/app.py", package.parent / "app.py") if p.is_file())
    sys.argv = [str(script)]  # Streamlit looks beside this path for `.streamlit/config.toml`
    spec = importlib.util.spec_from_file_location("hitl_app", script)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.app.run(config=options)
