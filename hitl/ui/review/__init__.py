"""The review card. It depends on no page, so any Streamlit script can draw it."""
