"""Approval Desk's web app. Serve it with `streamlit run app.py` or `hitl serve`."""

from pathlib import Path

import streamlit as st

from hitl import DeskError


def main() -> None:
    """Runs before every page, on a cold link too."""
    ui.frame()
    ui.navigate(Path(__file__).with_name("pages"))


def refuse() -> None:
    """Stands in for every page if a library is of a version that the desk cannot use."""
    st.text(refusal)


# Streamlit finds the app by reading this file, so each call must stand here literally.
try:
    from hitl import ui
except DeskError as error:
    refusal = str(error)
    app = st.App(refuse)
else:
    app = st.App(
        main,
        lifespan=ui.lifespan,
        routes=ui.ROUTES,
        middleware=ui.MIDDLEWARE,
        on_script_error=ui.show_error,
    )
