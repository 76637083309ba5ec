"""What any command that works on a schema has: its job, the runner of its steps, and its outcome."""
