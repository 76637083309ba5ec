"""This module makes our own text fit a database whose encoding lacks some of its characters."""

from functools import cache

SPELLED_OUT = {"λ": "lambda", "×": "x", "−": "-", "±": "+/-"}
HOLD_ANYTHING = ("UTF8", "SQL_ASCII")


@cache
def _storable(character: str, server_encoding: str) -> str:
    codec = server_encoding.replace("WIN", "cp")
    try:
        character.encode(codec)
    except (UnicodeError, LookupError):
        return SPELLED_OUT.get(character, f"U+{ord(character):04X}")
    return character


def storable(text: str, server_encoding: str) -> str:
    """Spell out each character that an encoding lacks. `server_encoding` is Postgres's name for it, as `WIN1251`."""
    if server_encoding in HOLD_ANYTHING or text.isascii():
        return text
    return "".join(character if character.isascii() else _storable(character, server_encoding) for character in text)
