"""The steps of a night. Each has a file of its name, and takes only what it reads or writes."""
