"""From a file's bytes to UTF-8 text with plain line ends."""

import codecs
import logging
import re

import charset_normalizer

from ease_pipeline.core.errors import UsageError

log = logging.getLogger(__name__)

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
WESTERN = "cp1252"
SAMPLE_LINES = 2000
# Western text has an accent here and there, inside a word. Other alphabets read as Western give runs, or symbols.
NOT_WESTERN = re.compile(r"[^\x00-\x7f]{3}|[A-Za-z][¹³¿¥¯¾¼±¶µ]|[ðþýÐÞÝ]|[òùìÒÙÌ][a-z]")


def _guess(raw: bytes) -> str:
    for mark, encoding in MARKS.items():
        if raw.startswith(mark):
            return encoding
    head = raw[:2000]
    if head.count(0) > len(head) / 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        raw.decode()
    except UnicodeDecodeError:
        return _legacy_encoding(raw)
    return "utf-8"


def _legacy_encoding(raw: bytes) -> str:
    lines = [line for line in raw.splitlines() if not line.isascii()][:SAMPLE_LINES]
    western = b"\n".join(lines).decode(WESTERN, "replace")
    is_mixed = any("\ufffd" not in line.decode(errors="replace") for line in lines)
    if not is_mixed and "\ufffd" not in western and not NOT_WESTERN.search(western):
        example = re.search(r"\w*[^\x00-\x7f]\w*", western)
        log.warning(
            "Not UTF-8: reading it as %s, as in %r. If that is wrong, pass --encoding.", WESTERN, example and example[0]
        )
        return WESTERN
    best = charset_normalizer.from_bytes(b"\n".join(lines)).best()
    hint = (
        "It mixes UTF-8 with another encoding: save it again."
        if is_mixed
        else f"It may be {best.encoding}."
        if best
        else ""
    )
    raise UsageError(f"The file is not UTF-8 text. {hint}\nName its encoding with --encoding.")


def as_utf8(raw: bytes, encoding: str | None) -> bytes:
    encoding = encoding or _guess(raw)
    try:
        text = raw.decode(encoding)
    except LookupError:
        raise UsageError(f"--encoding {encoding} is unknown. Use a name such as utf-8, cp1252 or shift_jis.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line} is not valid {encoding}.\nName the right encoding with --encoding.") from None
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(
            f"Line {line} holds a NUL byte, which text in Postgres cannot.\nRemove it, or export the file as CSV."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()
