"""This package writes the report of a run, as an HTML page and as Markdown. A report holds no user's id or history."""
