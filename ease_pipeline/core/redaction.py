"""This module keeps passwords, and the ids of erased users, out of what we record."""

import re
from hashlib import sha256

HIDDEN = "(hidden)"
# This finds a password in a connection string, or in a URL. The group that matched is what stands before it.
PASSWORD = re.compile(r"""(?i)(password\s*=\s*)(?:'+[^']*'+|[^\s"]+)|(://[^/\s:]*:)\S*(?=@)""")
# Group 2 is a text in quotes. The lookahead lets matches overlap, since a stray quote may have come before.
QUOTED = re.compile(r"""(?=(['"])((?:(?!\1).|\1\1)++)\1)""")
# A short id is looked for without quotes only in these stretches of a message. The rest is our own wording, where a 1
# is a count or a date. They are known by their words, since an erasure must also find them in stored messages.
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
LONGEST_SHORT_ID = 4  # A year has this many characters, and we write larger counts with commas.


def text_digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def without_passwords(message: str) -> str:
    return PASSWORD.sub(lambda match: (match[1] or match[2]) + HIDDEN, message)


def _runs(text: str, start: int, stop: int) -> set[tuple[int, int]]:
    """Give the start and the stop of each short run of words and signs in a stretch of the text."""
    tokens = [match.span() for match in TOKEN.finditer(text, start, stop)]
    spans = set()
    for first, (run_start, _) in enumerate(tokens):
        spans |= {(run_start, run_stop) for _, run_stop in tokens[first : first + MOST_TOKENS_IN_ID]}
    return spans


def _possible_ids(text: str, *, is_ours: bool) -> list[tuple[int, int]]:
    """Give the start and the stop of each stretch that could be an id, from the left and the longest first."""
    spans = _runs(text, 0, len(text))
    if is_ours:
        spans = {(start, stop) for start, stop in spans if stop - start > LONGEST_SHORT_ID}
    spans |= {match.span(2) for match in QUOTED.finditer(text)}
    for pattern in QUOTING:
        for match in pattern.finditer(text):
            spans |= _runs(text, *match.span(1))
    return sorted(spans, key=lambda span: (span[0], -span[1]))


def without_ids(text: str, erased: frozenset[str], *, is_ours: bool = True) -> str:
    """Hide the erased ids in a text.

    Only their digests are known. So every quoted text is tried, and every short run of words and signs.

    Args:
        text: The text.
        erased: The digests of the ids.
        is_ours: Whether it is a message of ours, whose counts, dates and SQL must stay as they are.
    """
    if not erased:
        return text
    pieces = []
    kept_from = 0
    for start, stop in _possible_ids(text, is_ours=is_ours):
        found = text[start:stop]
        spellings = {found, found.lower(), found.replace("''", "'")}
        if start >= kept_from and any(text_digest(spelling) in erased for spelling in spellings):
            pieces += [text[kept_from:start], HIDDEN]
            kept_from = stop
    return "".join([*pieces, text[kept_from:]])


def redacted_message(message: str, erased: frozenset[str]) -> str:
    return without_ids(without_passwords(message), erased)
