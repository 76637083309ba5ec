"""The registry keeps the record of versions, and their artifacts."""
