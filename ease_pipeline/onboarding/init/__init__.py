"""`ease init`: proposing settings from what a database holds."""
