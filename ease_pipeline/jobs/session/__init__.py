"""What every command needs: its job, its runner, and how it ended."""
