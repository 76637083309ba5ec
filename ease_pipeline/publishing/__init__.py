"""Lists into Postgres, the switch between versions, and their retirement."""
