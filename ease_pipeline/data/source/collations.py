"""This module writes SQL that gives one text for all spellings which a collation holds to be equal.

A collation's own keys change with each release of ICU. Arms, erasures and results must outlast that, so the collation
is only asked which letters it takes for which.
"""

from itertools import product
from string import ascii_lowercase, digits

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.postgres.queries import literal

ASCII = range(0x20, 0x7F)
# These are the Latin, Greek and Cyrillic letters with their accents, the Japanese syllables, and the wide forms.
FURTHER = (range(0xA0, 0x530), range(0x1E00, 0x2000), range(0x3041, 0x30F7), range(0xFF01, 0xFF5F))
LIGATURES = "ßæœĳ"
COMMON = ascii_lowercase + digits + "@._-"  # Postgres searches the letters in order, so these stand first.


def folding(schema: SourceSchema, collation: str, value: str) -> str:
    """Write the SQL for the form of a value that its other spellings share.

    Args:
        schema: The source's database, which is asked about each letter.
        collation: The collation's name, as SQL.
        value: The SQL of the value.
    """
    is_unicode = schema.connection.info.parameter_status("server_encoding") == "UTF8"
    blocks = (ASCII, *FURTHER) if is_unicode else (ASCII,)
    letters = [chr(code) for block in blocks for code in block]
    pairs = ["".join(pair) for pair in product(ascii_lowercase, repeat=2)]
    asked = ["", *letters, *pairs]
    # Texts that the collation holds to be equal have the same hash under it.
    hashed = f"hashtextextended(text COLLATE {collation.replace('%', '%%')}, 0)"
    keys = dict(schema.connection.execute(f"SELECT text, {hashed} FROM unnest(%s::text[]) AS text", [asked]).fetchall())

    value = f"normalize({value}, NFC)" if is_unicode else value
    if keys["A"] == keys["a"]:
        value = f"lower({value} COLLATE {collation})"
        letters = [letter for letter in letters if letter == letter.lower()]
    value = f'{value} COLLATE "default"'
    # Of the texts that are equal, the first stands for all. It may be empty, one letter, or two for a ligature.
    first = {keys[text]: text for text in reversed(["", *COMMON, *letters, *pairs])}
    same = {letter: first[keys[letter]] for letter in letters}
    for letter in LIGATURES:
        if len(same.get(letter, "")) > 1:
            value = f"replace({value}, {literal(letter)}, {literal(same[letter])})"
    replaced = {letter: other for letter, other in same.items() if len(other) == 1 and other != letter}
    dropped = [letter for letter, other in same.items() if not other]
    kept = {letter: letter for letter in COMMON if same[letter] == letter} | replaced
    # `translate` drops the letters at the end of its first list, for which the second has no partner.
    old = "".join([*kept, *dropped])
    new = "".join(kept.values())
    return f"translate({value}, {literal(old)}, {literal(new)})"
