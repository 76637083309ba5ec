"""`ease init` proposes settings from what a database holds."""
