"""This package copies lists into Postgres, switches between versions, and removes old ones."""
