"""The HTTP API: a thin view of the desk, for scripts. `docs/api.md` describes it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hitl.desk import Desk

if TYPE_CHECKING:
    from fastapi import FastAPI

__all__ = ["build"]


def build(get_desk: Callable[[], Desk]) -> "FastAPI":
    """The app to mount at `/api/v1`. It asks for the desk at each request, and never sooner."""
    # FastAPI is slow to import, and only a server needs it.
    from fastapi_offline import FastAPIOffline

    from hitl.api import refusals, routes

    app = FastAPIOffline(
        title="Approval Desk",
        version="1",
        description="Make a token with `hitl user token NAME`, and enter it under Authorize.",
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},  # its default is another host
        exception_handlers=refusals.HANDLERS,
    )
    app.state.get_desk = get_desk
    app.include_router(routes.public)
    app.include_router(routes.private)
    return app
