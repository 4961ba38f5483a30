"""The audit trail: who decided what, and what came of it."""

from hitl import ui

wanted = ui.audit_filters()
ui.audit_charts(wanted)
ui.audit_records(wanted)
