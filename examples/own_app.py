"""The review card in an app of your own. Run it: streamlit run examples/own_app.py"""

import streamlit as st

from hitl import Desk
from hitl.ui import review_card

desk = st.cache_resource(lambda: Desk.open(["office"]))()  # one desk for all visitors
user = "ana"  # take this from your own sign-in
# The same key gives this person the same thread, also after a reload.
thread = desk.start("office", by=user, key="returns")

st.title("Returns")
# A thread takes no message while it runs or waits for a decision.
if st.button("Refund order 1044") and desk.wait(thread) != "waiting":
    desk.send(thread, "Refund order 1044", by=user)
    desk.wait(thread)
for entry in desk.transcript(thread, by=user):
    st.text(entry.text)
review_card(desk, thread, by=user)
