"""This package reads the user's table: its columns, one snapshot of it, and fingerprints of its partitions."""
