"""The catalogue holds the items on offer, and their words."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    column_sums,
    empty,
    entry_rows,
    from_entries,
    from_lists,
    from_rows,
    identity_rows,
    keep_entries,
    resized,
    row_sizes,
    rows_of,
    transposed,
    with_values,
    without,
)
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.product_ranking import rank_product
from ease_pipeline.compute.topk.sparse_product import row_lengths
from ease_pipeline.core.arrays import ItemTotals, Mask
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.data.ids import Ids

# Scripts that are written without spaces: Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese.
UNSPACED = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]+)")
LONGEST_TEXT = 2000  # Only this many characters are read, since the start of a description says what the item is.
UNSPACED_COST = 4  # Such a character says about as much as four letters do, and makes two words.
TEXTS_AT_ONCE = 500  # As Python objects, words take ten times the room that they take in Arrow.
NEIGHBORS = 30  # Each item keeps this many of the items whose words are nearest.
TIE_BREAK = 1e-4  # A preference moves a cosine by so little that it only decides between equals.
WORD_LENGTH = 0.8  # This is the most that an item's words add to the length of its column of R.
RARITY_POWER = 0.25  # At full strength, one rare word would outweigh several common ones.
MOST_ITEMS_OF_WORD = 4096  # A commoner word says little, and would cost the square of its items.


class _Spaces(dict[int, str]):
    """In this table for `str.translate`, all but letters, marks and numbers become a space."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        is_part_of_word = unicodedata.category(character)[0] in "LMN"
        return self.setdefault(code, character if is_part_of_word else " ")


SPACES = _Spaces()


def words_in(text: str) -> list[str]:
    """Split a text into words.

    Where no spaces divide them, each character and each pair of characters stands for one.
    """
    spaced = unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold().translate(SPACES)
    if spaced.isascii():
        return spaced.split()
    # The pieces alternate: those at even places have spaces between their words, and those at odd places have none.
    pieces = UNSPACED.split(spaced)
    room = LONGEST_TEXT
    for place, piece in enumerate(pieces):
        cost = UNSPACED_COST if place % 2 else 1
        pieces[place] = piece[: room // cost]
        room -= len(pieces[place]) * cost
    words = " ".join(pieces[::2]).split()
    unspaced = pieces[1::2]
    pairs = [first + second for run in unspaced for first, second in pairwise(run)]
    return [*words, *"".join(unspaced), *pairs]


def _within_limit(columns: Sequence[list[str]]) -> list[str]:
    """List the texts column after column. Those of one row share the limit on length, the first columns first."""
    texts = []
    room = [LONGEST_TEXT] * len(columns[0])
    for column in columns:
        texts += [text[:left] for text, left in zip(column, room, strict=True)]
        room = [max(left - len(text), 0) for text, left in zip(column, room, strict=True)]
    return texts


@dataclass(frozen=True, eq=False)
class Catalog:
    """The catalogue lists items, whether or not they have rows, with the words that describe them.

    Attributes:
        items: Each item once, in the order of the ids.
        words: Items × words. An entry is the number of the first column of text that has the word, from 1.
    """

    items: Ids
    words: Matrix

    @classmethod
    def of(cls, listed: Ids, *columns: list[str]) -> Self:
        """Build the catalogue from columns of text. An item that is listed several times has the words of all.

        Args:
            listed: The item of each row.
            columns: For each column of text, the text of each row.
        """
        items = listed.distinct()
        items = items.take(items.order)
        texts = _within_limit(columns)
        batches = [
            pa.array([words_in(text) for text in texts[start : start + TEXTS_AT_ONCE]], pa.list_(pa.large_string()))
            for start in range(0, max(len(texts), 1), TEXTS_AT_ONCE)
        ]
        counts = np.concatenate([batch.value_lengths() for batch in batches])
        rows = np.repeat(np.tile(items.positions(listed), len(columns)), counts)
        words = pa.concat_arrays([batch.values for batch in batches]).dictionary_encode()
        # Words are numbered in sorted order, so that the order of the rows does not matter.
        numbers = (pc.rank(words.dictionary).to_numpy() - 1).astype(np.int32)[words.indices.to_numpy()]
        edges = np.append(0, counts.reshape(len(columns), -1).sum(axis=1).cumsum())
        whole = empty(len(items), max(len(words.dictionary), 1))
        for number, (start, stop) in enumerate(pairwise(edges), start=1):
            added = as_ones(from_entries(rows[start:stop], numbers[start:stop], None, whole.shape))
            added = without(added, whole) * number
            whole = whole + added
            del added
        return cls(items, from_rows(*rows_of(whole), whole.shape[1]))

    @cached_property
    def fingerprint(self) -> str:
        return digest([checksum(array.data) for array in (self.items.keys, self.words.indptr, self.words.indices)])

    def words_of(self, items: Ids) -> Matrix:
        """Give a row of words for each item. One that is not listed has position -1, and gets an added empty row."""
        return resized(self.words, len(self.items) + 1)[self.items.positions(items)]


def _is_useful(items_of_word: ItemTotals) -> Mask:
    """Mark the words that link some items, but not too many."""
    return (items_of_word > 1) & (items_of_word <= MOST_ITEMS_OF_WORD)


def word_vectors(words: Matrix) -> Matrix:
    """Weigh words by their rarity, and normalise the rows, so that the product of two is their cosine.

    Each column of text has the same length in a vector, so agreeing on a category counts as much as on a whole title.
    """
    items_of_word = column_sums(words)[words.indices]
    rarity = np.log((words.shape[0] + 1) / items_of_word) ** RARITY_POWER
    # A part is one column of text of one item.
    text_columns = int(words.data.max(initial=0))
    parts = entry_rows(words) * text_columns + words.data.astype(np.int64)
    vectors = with_values(words, (rarity / np.sqrt(np.bincount(parts, rarity**2))[parts]).astype(np.float32))
    vectors.data /= np.repeat(row_lengths(vectors), row_sizes(vectors))
    return keep_entries(vectors, _is_useful(items_of_word))


def word_neighbors(
    sources: Matrix, targets: Matrix, preference: ItemTotals | None = None, count: int = NEIGHBORS
) -> Matrix:
    """Make a matrix of sources × targets that holds the largest cosines of their vectors.

    Args:
        sources: A word vector in each row.
        targets: The same for the neighbours. If it is the very object `sources`, no item is its own neighbour.
        preference: A count for each target. Of equal cosines, the higher count wins.
        count: How many neighbours each source keeps.
    """
    source_count = sources.shape[0]
    favour = np.ones(targets.shape[0]) if preference is None else 1 + TIE_BREAK * np.log1p(preference)
    ranking = replace(Ranking.plain(targets.shape[0], count), scale=favour.astype(np.float32))
    themselves = identity_rows(0, source_count, source_count) if sources is targets else empty(source_count, 1)
    found = rank_product(sources, transposed(targets), themselves, ranking, fills=False)
    return from_lists(np.where(found.scores > 0, found.items, -1), found.scores, targets.shape[0])


def word_rows(words: Matrix) -> Matrix:
    """Make a matrix of words × items, to stand under R. An item's column has a length of up to WORD_LENGTH.

    A rare word weighs no more than a common one. It would be like one user who had just two or three items, and would
    link those more strongly than anything that people did.
    """
    items_of_word = column_sums(words)[words.indices]
    values = WORD_LENGTH / np.sqrt(np.repeat(row_sizes(words), row_sizes(words)))
    rows = transposed(keep_entries(with_values(words, values.astype(np.float32)), _is_useful(items_of_word)))
    return rows[row_sizes(rows) > 0]
