"""What the gate remembers of each version, so that it can judge the next from Postgres alone."""
