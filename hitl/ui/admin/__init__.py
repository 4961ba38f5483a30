"""The Admin page: rules, people and undelivered notices."""
