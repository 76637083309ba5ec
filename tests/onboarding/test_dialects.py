"""Random tables in random dialects come back cell for cell, or are refused with a cause."""

import csv
import io
import random
from collections import Counter
from dataclasses import replace

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.loading import read_file
from ease_pipeline.onboarding.files.options import FileOptions

PIECES = ["tea", "Total Recall", "café", "7", "#", '"', ",", ";", "|", "\t", "::", " ", "\n", "\\", "'", "NA", "€"]
DIALECTS = {
    "minimal": {},
    "all": {"quoting": csv.QUOTE_ALL},
    "backslashes": {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"},
    "bare": None,
}


def written(rows, dialect, separator, ending):
    if DIALECTS[dialect] is None:
        return "".join(separator.join(row) + ending for row in rows)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **DIALECTS[dialect]).writerows(rows)
    return text.getvalue().replace("\r\n", ending)


def cell(dice, dialect, separator):
    """Draw a cell, but none that the dialect could not tell from another."""
    pieces = [piece for piece in PIECES if dialect != "bare" or piece not in (separator, "\n")]
    text = "".join(dice.choices(pieces, k=dice.randrange(5)))
    if dialect in ("minimal", "bare"):
        text = text.strip()
    return text + "x" if dialect == "bare" and text.endswith('"') else text


def test_a_table_comes_back_or_is_refused(tmp_path):
    refusals = Counter()
    for seed in range(400):
        dice = random.Random(seed)
        dialect = dice.choice(list(DIALECTS))
        separator = dice.choice(",;\t|")
        names = ["id", *(f"note{at}" for at in range(dice.randint(1, 3)))]
        rows = [[str(at), *(cell(dice, dialect, separator) for _ in names[1:])] for at in range(dice.randint(1, 12))]
        text = written([names, *rows], dialect, separator, dice.choice(["\n", "\r\n"]))
        (tmp_path / "file").write_bytes(text.encode(dice.choice(["utf-8", "utf-8-sig", "utf-16"])))
        # Backslashes that escape only each other read as well without the flag.
        options = FileOptions(text=names, backslashes=True if dialect == "backslashes" and "\\\\" in text else None)
        try:
            columns = read_file(tmp_path / "file", options)
        except UsageError as refusal:
            refusals[dialect] += 1
            if "--" not in str(refusal):
                raise
            if dialect != "bare":
                continue
            columns = read_file(tmp_path / "file", replace(options, quotes=False, separator=separator))
        found = zip(*(column.values.fill_null("").to_pylist() for column in columns), strict=True)
        assert list(map(list, found)) == rows, (seed, text)
    assert refusals.total() - refusals["bare"] < 10 < refusals["bare"]
