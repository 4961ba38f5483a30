"""Verifies and exports the audit trail."""
