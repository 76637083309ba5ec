"""This module turns a file's bytes into UTF-8."""

import logging
import re

import charset_normalizer

from ease_pipeline.core.errors import UsageError

log = logging.getLogger(__name__)

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def as_utf8(raw: bytes, encoding: str | None) -> bytes:
    # Tables look like a mess to a judge of prose. So it is shown one character, and the first encoding that fits wins.
    found = (
        None
        if encoding
        else charset_normalizer.from_bytes(
            raw, steps=1, chunk_size=1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
    )
    if not (encoding := encoding or (found.encoding if found else None)):
        raise UsageError("The file is neither Unicode nor cp1252.\nName its encoding with --encoding.")
    try:
        text = raw.decode(encoding).lstrip("\ufeff").rstrip("\x1a\0")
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
    if found and encoding == "cp1252" and (accent := re.search(r"[^\0-\x7f].{0,60}", text)):
        example = text[max(accent.start() - 60, 0) : accent.end()].rpartition("\n")[2]
        log.warning("Not UTF-8: reading it as cp1252, as in %r. If that looks wrong, pass --encoding.", example)
    return text.encode()
