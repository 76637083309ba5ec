"""What every command needs: its row in the table of commands, its job, its runner, and how it ended."""
