"""A Postgres server of our own, for people who name none."""
