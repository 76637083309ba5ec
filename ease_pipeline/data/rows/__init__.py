"""This package has what the interaction store and the streams share: how rows are encoded, and kept in a folder."""
