"""Stored files and records hold these checksums and digests, so they must never change."""

import json

import xxhash

Bytes = bytes | memoryview


def checksum(content: Bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def digest(*values: object) -> str:
    """Hash JSON-like values."""
    return checksum(json.dumps(values, sort_keys=True).encode())
