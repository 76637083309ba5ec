"""This module makes our own text fit a database whose encoding lacks some of its characters."""

from functools import cache

SPELLED_OUT = {"λ": "lambda", "×": "x", "−": "-", "±": "+/-"}
HOLD_ANYTHING = ("UTF8", "SQL_ASCII")


@cache
def _storable(character: str, server_encoding: str) -> str:
    try:
        character.encode(server_encoding.replace("WIN", "cp"))
    except (UnicodeError, LookupError):
        return SPELLED_OUT.get(character, f"U+{ord(character):04X}")
    return character


def storable(text: str, server_encoding: str) -> str:
    if server_encoding in HOLD_ANYTHING or text.isascii():
        return text
    return "".join(character if character.isascii() else _storable(character, server_encoding) for character in text)
