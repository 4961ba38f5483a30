"""The audit trail for its readers: proving it whole, and exporting it."""
