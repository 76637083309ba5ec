"""A profile is what the gate remembers of a version, so that it can judge the next from Postgres alone."""
