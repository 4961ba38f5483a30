"""What only PostgreSQL needs. It is imported when a `postgresql://` database is opened."""
