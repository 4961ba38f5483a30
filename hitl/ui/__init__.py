"""The pages. This is the only package that imports Streamlit."""
