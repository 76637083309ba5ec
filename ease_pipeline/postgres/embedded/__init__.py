"""This package runs a Postgres server of our own, for people who name none."""
