"""The HTTP API: a thin view of the desk, for scripts. `docs/developers/api.md` describes it."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from hitl.api import approvals, refusals, routes
from hitl.desk import Desk


def build(get_desk: Callable[[], Desk]) -> FastAPI:
    """Return the app to mount at `/api/v1`. It calls `get_desk` only when a request comes."""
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
    app.include_router(approvals.router)
    return app
