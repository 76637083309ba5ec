"""This module turns a typed word into a regular expression that finds it however a name spells it.

Case, accents and apostrophes do not count, in the word or in the name. All of that is in the pattern, so the database
needs no extension, its locale plays no part, and it does not have to rewrite each name that it reads.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from ease_pipeline.postgres.encodings import storable
from ease_pipeline.postgres.queries import literal

ACCENTS = "".join(map(chr, range(0x300, 0x370)))  # These stand behind their letter, where a text has them apart.
APOSTROPHES = "'`\N{ACUTE ACCENT}\u2018\u2019\u02bc"
INVISIBLE = "\N{SOFT HYPHEN}\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
IGNORED = ACCENTS + APOSTROPHES + INVISIBLE
# Unicode does not take these apart, so this gives the plain sign for each.
LOOK_ALIKES = {
    "o": "ø",
    "l": "ł",
    "d": "đð",
    "h": "ħ",
    "i": "\N{LATIN SMALL LETTER DOTLESS I}",
    "x": "\N{MULTIPLICATION SIGN}",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
    '"': "“”„«»″",
}
# People type two letters for each of these signs.
DIGRAPHS = {
    "ss": "ß",
    "th": "þ",
    "fi": "ﬁ",
    "fl": "ﬂ",
    "ae": "æä",
    "oe": "œöø",
    "ue": "ü",
    "aa": "å",
}
PLAIN_SIGNS = {sign: plain for plain, signs in LOOK_ALIKES.items() for sign in signs}
SPELLED_OUT = {sign: letters for letters, signs in DIGRAPHS.items() for sign in signs}
PIECE = re.compile("|".join([*DIGRAPHS, "."]), re.DOTALL)
LETTERS_END = 0x10000  # Beyond this there are pictures and rare scripts, which are found as they are typed.


def _plain(sign: str) -> str:
    """Give one sign in lower case and without its accent. A ligature stays whole, and so does a Korean syllable."""
    bare = "".join(part for part in unicodedata.normalize("NFKD", sign).casefold() if part not in ACCENTS)
    plain = bare if len(bare) == 1 else sign.lower()
    return PLAIN_SIGNS.get(plain, plain)


@cache
def _spellings() -> dict[str, list[str]]:
    """Give all the signs that each plain one stands for."""
    spellings = defaultdict(list)
    for sign in map(chr, range(1, LETTERS_END)):
        plain = _plain(sign)
        if plain != sign:
            spellings[plain].append(sign)
    return dict(spellings)


def _kept(text: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFC", text) if sign not in IGNORED)


def plain(text: str) -> str:
    """Write a text as somebody would type it without accents, apostrophes and capitals."""
    return "".join(map(_plain, _kept(text))).casefold()


def words_of(text: str) -> list[str]:
    """Split a typed text into the words that `pattern_for` takes."""
    return _kept(text).lower().replace("\N{COMBINING DOT ABOVE}", "").split()


def _escaped(sign: str) -> str:
    return f"\\{sign}" if sign.isascii() and not sign.isalnum() else sign


def _any_of(signs: Iterable[str], encoding: str) -> str:
    """Match one of some signs. Those that the database cannot hold are left out, since it would refuse the pattern."""
    held = [_escaped(sign) for sign in dict.fromkeys(signs) if storable(sign, encoding) == sign]
    if not held:
        return "(?!)"  # This matches nothing.
    if encoding == "SQL_ASCII":  # Such a database sees only bytes, and brackets would match any one of a sign's.
        return f"(?:{'|'.join(held)})"
    return f"[{''.join(held)}]"


def _letters(letters: str, encoding: str) -> str:
    """Match some letters in a row, each in any spelling, with whatever is ignored behind each."""
    ignored = _any_of(IGNORED, encoding)
    spellings = [[letter, *_spellings().get(letter, ())] for letter in map(_plain, letters)]
    return "".join(f"{_any_of(signs, encoding)}{ignored}*" for signs in spellings)


def _piece(piece: str, encoding: str) -> str:
    """Match one sign or one digraph. So "ö" finds "o" and "oe", and each of those finds "ö"."""
    pattern = _letters(piece, encoding)
    if piece in SPELLED_OUT:
        return f"(?:{pattern}|{_letters(SPELLED_OUT[piece], encoding)})"
    if piece in DIGRAPHS:
        signs = [spelling for sign in DIGRAPHS[piece] for spelling in (sign, sign.upper()) if len(spelling) == 1]
        return f"(?:{pattern}|{_any_of(signs, encoding)}{_any_of(IGNORED, encoding)}*)"
    return pattern


def pattern_for(word: str, encoding: str) -> str:
    """Write the pattern for any text that holds a word.

    Args:
        word: One of `words_of`.
        encoding: The database's encoding, as Postgres names it.
    """
    return "".join(_piece(piece, encoding) for piece in PIECE.findall(word))


def _like_pattern(word: str) -> str:
    """Write a pattern of LIKE that each name in plain ASCII passes if it holds a word. Some others pass it too."""
    letters = ["%" if sign in SPELLED_OUT or not _plain(sign).isascii() else _escaped(_plain(sign)) for sign in word]
    return f"%{''.join(letters)}%"


def condition_for(name: str, words: list[str], encoding: str) -> str:
    """Write the SQL that says whether a name holds all of some words.

    Args:
        name: The SQL for the name, as text under the collation "C".
    """
    # The longest word is likely the rarest, and spares most rows the other tests.
    words = sorted(words, key=len, reverse=True)
    patterns = ", ".join(literal(pattern_for(word, encoding)) for word in words)
    holds_all = f"{name} ~ ALL (ARRAY[{patterns}])"
    if encoding != "UTF8":
        return holds_all
    # LIKE is several times as quick, and rules out most names that have one byte for each sign.
    likes = ", ".join(literal(_like_pattern(word)) for word in words)
    bare = f"lower(replace(replace({name}, '''', ''), '`', ''))"
    may_hold = f"octet_length({name}) <> length({name}) OR {bare} LIKE ALL (ARRAY[{likes}])"
    return f"CASE WHEN {may_hold} THEN {holds_all} ELSE false END"
