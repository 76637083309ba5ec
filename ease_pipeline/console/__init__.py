"""The console: web pages on which anybody in the shop can look at the lists. It only reads."""
