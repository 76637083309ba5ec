"""This module keeps passwords, and the ids of erased users, out of what we record."""

import re
from hashlib import sha256

HIDDEN = "(hidden)"
PASSWORD = re.compile(r"""(?i)(password\s*=\s*)(?:'+[^']*'+|[^\s"]+)|(://[^/\s:]*:)\S*(?=@)""")
QUOTED = re.compile(r"""(?=(['"])((?:(?!\1).|\1\1)++)\1)""")
MOST_TOKENS_IN_ID = 16


def text_digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def without_passwords(message: str) -> str:
    return PASSWORD.sub(lambda match: (match[1] or match[2]) + HIDDEN, message)


def without_ids(text: str, erased: frozenset[str]) -> str:
    """Hide the erased ids in a text.

    Only their digests are known, so every quoted text and every short run of words and signs is tried.
    """
    if not erased:
        return text
    tokens = [match.span() for match in re.finditer(r"[^\W_]+|\S", text)]
    spans = {(start, stop) for at, (start, _) in enumerate(tokens) for _, stop in tokens[at : at + MOST_TOKENS_IN_ID]}
    spans |= {match.span(2) for match in QUOTED.finditer(text)}
    pieces, kept_from = [], 0
    for start, stop in sorted(spans, key=lambda span: (span[0], -span[1])):
        found = text[start:stop]
        spellings = {found, found.lower(), found.replace("''", "'")}
        if start >= kept_from and any(text_digest(spelling) in erased for spelling in spellings):
            pieces += [text[kept_from:start], HIDDEN]
            kept_from = stop
    return "".join([*pieces, text[kept_from:]])


def redacted_message(message: str, erased: frozenset[str]) -> str:
    return without_ids(without_passwords(message), erased)
