"""This module turns a file's bytes into UTF-8."""

import logging
import re

import charset_normalizer

from ease_pipeline.core.errors import UsageError

log = logging.getLogger(__name__)

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
BYTE_ORDER_MARK = "\ufeff"
END_MARKS = "\x1a\0"  # Old programs end a file with Ctrl-Z, or pad it with NULs.


def _guess_encoding(raw: bytes) -> str:
    # The library judges text as prose, and a table would look like a mess to it. So it is shown one character, and the
    # first encoding that fits wins.
    found = charset_normalizer.from_bytes(
        raw, steps=1, chunk_size=1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if not found:
        raise UsageError("The file is neither Unicode nor cp1252.\nName its encoding with --encoding.")
    return found.encoding


def as_utf8(raw: bytes, encoding: str | None) -> bytes:
    """Recode a file, whose encoding is guessed if it is None."""
    is_guessed = not encoding
    encoding = encoding or _guess_encoding(raw)
    try:
        text = raw.decode(encoding).lstrip(BYTE_ORDER_MARK).rstrip(END_MARKS)
    except LookupError:
        raise UsageError(f"--encoding {encoding} is unknown. Use a name such as utf-8, cp1252 or shift_jis.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line} is not valid {encoding}.\nName the right encoding with --encoding.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(
            f"Line {line} holds a NUL byte, as no text in Postgres can.\nRemove it, or pass --encoding utf-16-le."
        )
    if is_guessed and encoding == "cp1252" and (accent := re.search(r"[^\0-\x7f].{0,60}", text)):
        example = text[max(accent.start() - 60, 0) : accent.end()].rpartition("\n")[2]
        log.warning("Not UTF-8: reading it as cp1252, as in %r. If that looks wrong, pass --encoding.", example)
    return text.encode()
