"""This module keeps passwords, and the ids of erased users, out of what we record."""

import re
from hashlib import sha256

HIDDEN = "(hidden)"
# This finds a password in a connection string, or in a URL. The group that matched is what stands before it.
PASSWORD = re.compile(r"""(?i)(password\s*=\s*)(?:'+[^']*'+|[^\s"]+)|(://[^/\s:]*:)\S*(?=@)""")
# Group 2 is a text in quotes. The lookahead lets matches overlap, since a stray quote may have come before.
QUOTED = re.compile(r"""(?=(['"])((?:(?!\1).|\1\1)++)\1)""")
# An id can stand without quotes only in these stretches of a message. The rest is our own wording, where a 1 is a count
# or a date. They are known by their words, since an erasure must also find them in messages that were stored earlier.
QUOTING = (
    # What Postgres said fills the rest of its line, and our advice follows on the next.
    re.compile(r"(?:Postgres at|Postgres refused|The replica at|Row-level security would) .*?: (.*)"),
    re.compile(r"Cannot use \w+://.*?: (.*)"),  # what an object store's client said
    # An error that we did not expect follows the name of its class, and may take many lines.
    re.compile(r"(?s)\b(?:Traceback|(?:[A-Z]\w*[A-Z]\w*|\w*(?i:error|exception)|during execution): )(.*)"),
    re.compile(r"The user (.*) has \d+% of the rows"),  # the warning about an id that many people share
)
TOKEN = re.compile(r"[^\W_]+|\S")  # a word, or one sign
MOST_TOKENS_IN_ID = 16


def text_digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def without_passwords(message: str) -> str:
    return PASSWORD.sub(lambda match: (match[1] or match[2]) + HIDDEN, message)


def _possible_ids(text: str) -> list[tuple[int, int]]:
    """Give the start and the stop of each stretch that could be an id, from the left and the longest first."""
    spans = {match.span(2) for match in QUOTED.finditer(text)}
    stretches = [match.span(1) for pattern in QUOTING for match in pattern.finditer(text)]
    for stretch in stretches:
        tokens = [match.span() for match in TOKEN.finditer(text, *stretch)]
        for first, (start, _) in enumerate(tokens):
            spans.update((start, stop) for _, stop in tokens[first : first + MOST_TOKENS_IN_ID])
    return sorted(spans, key=lambda span: (span[0], -span[1]))


def without_ids(text: str, erased: frozenset[str]) -> str:
    """Hide the erased ids in a message, and leave our own counts, dates and SQL as they are.

    Only their digests are known. So every quoted text is tried, and every short run of words and signs in `QUOTING`.
    """
    if not erased:
        return text
    pieces = []
    kept_from = 0
    for start, stop in _possible_ids(text):
        found = text[start:stop]
        spellings = {found, found.lower(), found.replace("''", "'")}
        if start >= kept_from and any(text_digest(spelling) in erased for spelling in spellings):
            pieces += [text[kept_from:start], HIDDEN]
            kept_from = stop
    return "".join([*pieces, text[kept_from:]])


def redacted_message(message: str, erased: frozenset[str]) -> str:
    return without_ids(without_passwords(message), erased)
