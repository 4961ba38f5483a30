"""Stores which rule made each escalation, and who an account is at its identity provider."""

import json

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"

_ESCALATED = sa.text(
    "SELECT waiting.id, earlier.id FROM hitl_reviews waiting JOIN hitl_reviews earlier"
    " ON earlier.thread_id = waiting.thread_id AND earlier.opened_at = waiting.opened_at"
    " WHERE waiting.state = 'open' AND waiting.escalated_to <> '[]'"
)
_LOGGED = sa.text("SELECT body FROM hitl_chain WHERE body LIKE :event ORDER BY number")
_SAVE = sa.text("UPDATE hitl_reviews SET escalations = :escalations WHERE id = :id")


def upgrade() -> None:
    escalations = sa.Column("escalations", sa.Text(), nullable=False, server_default="{}")
    op.add_column("hitl_reviews", escalations)
    op.add_column("hitl_people", sa.Column("subject", sa.Text()))
    op.add_column("hitl_people", sa.Column("unlinked_at", sa.Float()))

    # The log names the rule. An open review also keeps the escalations from before an edit.
    tx = op.get_bind()
    open_review = {earlier: waiting for waiting, earlier in tx.execute(_ESCALATED)}
    found: dict[str, dict[str, str]] = {}
    for body in tx.scalars(_LOGGED, {"event": '%"event":"escalation"%'}) if open_review else ():
        entry = json.loads(body)
        if entry["event"] == "escalation" and entry["review_id"] in open_review:
            rule = entry["by"].removeprefix("Rule “").removesuffix("”")
            found.setdefault(open_review[entry["review_id"]], {})[rule] = entry["role"]
    for review_id, roles in found.items():
        tx.execute(_SAVE, {"id": review_id, "escalations": json.dumps(roles)})
