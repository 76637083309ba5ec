"""This module turns a file's bytes into UTF-8."""

import logging
import re

import charset_normalizer

from ease_pipeline.core.errors import UsageError

log = logging.getLogger(__name__)

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
LINES = re.compile(r"[^\0\r\n]*+[\r\n][^\0]*+\0*")


def as_utf8(raw: bytes, given: str | None) -> bytes:
    # Tables are messier than prose, so no reading is ruled out for that. The first that has lines and no NUL will do.
    found = charset_normalizer.from_bytes(
        b"" if given else raw, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    readings = sorted(found, key=lambda reading: reading.encoding != "utf_8")
    encoding = given or next((reading.encoding for reading in readings if LINES.fullmatch(str(reading))), "utf_8")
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
            f"Line {line} holds a NUL byte, which text in Postgres cannot.\nRemove it, or pass --encoding."
        )
    if not given and encoding == "cp1252" and (accent := re.search(r"[^\0-\x7f].{0,60}", text)):
        example = text[max(accent.start() - 60, 0) : accent.end()].rpartition("\n")[2]
        log.warning("Not UTF-8: reading it as cp1252, as in %r. If that looks wrong, pass --encoding.", example)
    return text.encode()
