"""Checksums and fingerprints. Stored files and records hold them, so they must never change."""

import json

import xxhash

Bytes = bytes | memoryview


def checksum(content: Bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def digest(*values: object) -> str:
    """A fingerprint of JSON-like values."""
    return checksum(json.dumps(values, sort_keys=True).encode())
