"""Approval Desk's web app. Serve it with `streamlit run app.py` or `hitl serve`."""

from pathlib import Path

import streamlit as st

from hitl import ui


def main() -> None:
    """Runs before every page, on a cold link too."""
    ui.frame()
    ui.navigate(Path(__file__).with_name("pages"))


# Streamlit finds the app by reading this file, so the call must stand here literally.
app = st.App(
    main,
    lifespan=ui.lifespan,
    routes=ui.ROUTES,
    middleware=ui.MIDDLEWARE,
    on_script_error=ui.show_error,
)
