"""The work that needs no version: today's stock, bans, placements and experiments."""
