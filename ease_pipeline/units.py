"""Durations and sizes as people write them."""

import re

DAY = 86_400
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def _amount(text: str, units: dict[str, int], example: str) -> float:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*", text.lower())
    if not match or match[2] not in units:
        raise ValueError(f"write a number and a unit, such as {example}")
    return float(match[1]) * units[match[2]]


def parse_duration(text: str) -> float:
    """In seconds."""
    return _amount(text, _SECONDS, '"36h" or "180d" (units: s, m, h, d, w)')


def parse_size(text: str) -> int:
    """In bytes."""
    return int(_amount(text, _BYTES, '"8GB" or "512MiB"'))


def format_duration(seconds: float) -> str:
    for unit, size in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} seconds"
