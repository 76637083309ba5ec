"""The catalogue holds the items on offer, and their words."""

import re
import unicodedata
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
    from_entries,
    from_lists,
    identity_rows,
    keep_entries,
    resized,
    row_sizes,
    transposed,
    with_values,
)
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.product_ranking import rank_product
from ease_pipeline.compute.topk.sparse_product import row_lengths
from ease_pipeline.core.arrays import ItemTotals
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.data.ids import Ids

# Scripts that are written without spaces: Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese.
UNSPACED = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]+)")
LONGEST_TEXT = 2000  # Only this many characters are read, since the start of a description says what the item is.
UNSPACED_COST = 4  # Such a character says about as much as four letters do, and makes two words.
TEXTS_AT_ONCE = 500  # As Python objects, words take ten times the room that they take in Arrow.
NEIGHBORS = 30
MOST_ITEMS_OF_WORD = 4096  # A commoner word says little, and would cost the square of its items.


class _Spaces(dict[int, str]):
    """In this table for `str.translate`, all but letters, marks and numbers become a space."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, chr(code) if unicodedata.category(chr(code))[0] in "LMN" else " ")


SPACES = _Spaces()


def words_in(text: str) -> list[str]:
    """Split a text into words.

    Where no spaces divide them, each character and each pair of characters stands for one.
    """
    spaced = unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold().translate(SPACES)
    if spaced.isascii():
        return spaced.split()
    pieces, room = UNSPACED.split(spaced), LONGEST_TEXT
    for place, piece in enumerate(pieces):
        cost = UNSPACED_COST if place % 2 else 1
        pieces[place] = piece[: room // cost]
        room -= len(pieces[place]) * cost
    pairs = [first + second for run in pieces[1::2] for first, second in pairwise(run)]
    return [*" ".join(pieces[::2]).split(), *"".join(pieces[1::2]), *pairs]


@dataclass(frozen=True, eq=False)
class Catalog:
    items: Ids  # each once, in order
    words: Matrix  # items × words, 0 or 1

    @classmethod
    def of(cls, listed: Ids, texts: list[str]) -> Self:
        """Build the catalogue. An item that is listed several times has the words of all its rows."""
        items = listed.distinct()
        items = items.take(items.order())
        batches = [
            pa.array([words_in(text) for text in texts[start : start + TEXTS_AT_ONCE]], pa.list_(pa.large_string()))
            for start in range(0, max(len(texts), 1), TEXTS_AT_ONCE)
        ]
        rows = np.repeat(items.positions(listed), np.concatenate([batch.value_lengths() for batch in batches]))
        words = pa.concat_arrays([batch.values for batch in batches]).dictionary_encode()
        columns = (pc.rank(words.dictionary).to_numpy() - 1).astype(np.int32)[words.indices.to_numpy()]
        return cls(items, as_ones(from_entries(rows, columns, None, (len(items), max(len(words.dictionary), 1)))))

    @cached_property
    def fingerprint(self) -> str:
        return digest([checksum(array.data) for array in (self.items.keys, self.words.indptr, self.words.indices)])

    def words_of(self, items: Ids) -> Matrix:
        return resized(self.words, len(self.items) + 1)[self.items.positions(items)]


def word_vectors(words: Matrix) -> Matrix:
    """Weigh words by TF-IDF and normalise the rows, so that the product of two is their cosine."""
    items_of_word = column_sums(words)[words.indices]
    vectors = with_values(words, np.log((words.shape[0] + 1) / items_of_word).astype(np.float32))
    vectors.data /= np.repeat(row_lengths(vectors), row_sizes(vectors))
    return keep_entries(vectors, (items_of_word > 1) & (items_of_word <= MOST_ITEMS_OF_WORD))


def word_neighbors(
    sources: Matrix, targets: Matrix, preference: ItemTotals | None = None, count: int = NEIGHBORS
) -> Matrix:
    """Make a matrix of sources × targets that holds the largest cosines of their vectors.

    `preference` only breaks ties.
    """
    favour = np.ones(targets.shape[0]) if preference is None else 1 + 1e-4 * np.log1p(preference)
    ranking = replace(Ranking.plain(targets.shape[0], count), scale=favour.astype(np.float32))
    themselves = (
        identity_rows(0, sources.shape[0], sources.shape[0]) if sources is targets else empty(sources.shape[0], 1)
    )
    found = rank_product(sources, transposed(targets), themselves, ranking)
    return from_lists(np.where(found.scores > 0, found.items, -1), found.scores, targets.shape[0])


def word_rows(words: Matrix) -> Matrix:
    """Make a matrix of words × items, to stand under R. An item's column has a length of about 1.

    A word's weight moves only when its number of items doubles, so a new item changes few rows, and updates stay cheap.
    """
    items_of_word = column_sums(words)[words.indices]
    rarity = (np.log2(MOST_ITEMS_OF_WORD) + 1 - np.floor(np.log2(items_of_word))) / 8
    values = rarity / np.sqrt(np.repeat(row_sizes(words), row_sizes(words)))
    is_useful = (items_of_word > 1) & (items_of_word <= MOST_ITEMS_OF_WORD)
    rows = transposed(keep_entries(with_values(words, values.astype(np.float32)), is_useful))
    return rows[row_sizes(rows) > 0]
