"""An id that is copied from a mail or a spreadsheet often brings signs along that nobody can see."""

import unicodedata
from itertools import dropwhile


def _has_no_width(sign: str) -> bool:
    """Say whether a sign is a zero-width space, a mark of direction, a soft hyphen or the like."""
    return unicodedata.category(sign) == "Cf"


def _is_unseen(sign: str) -> bool:
    return sign.isspace() or _has_no_width(sign)


def trimmed(text: str) -> str:
    """Take all that cannot be seen from both ends of a text."""
    from_start = "".join(dropwhile(_is_unseen, text))
    return "".join(dropwhile(_is_unseen, reversed(from_start)))[::-1]


def _as_it_looks(text: str) -> str:
    """Drop the signs that have no width, and make every kind of space an ordinary one."""
    return "".join(" " if sign.isspace() else sign for sign in text if not _has_no_width(sign))


def readings_of(text: str) -> list[str]:
    """List what a pasted text may stand for, from the text itself to its tidiest form. None of them is empty."""
    readings = [text, _as_it_looks(text), trimmed(text), _as_it_looks(trimmed(text))]
    return [reading for place, reading in enumerate(readings) if reading and reading not in readings[place + 1 :]]
