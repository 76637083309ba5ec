"""The report of a run, as an HTML page and as Markdown. It holds no user's id or history."""
