"""EASE is fitted to R with heavy users counting less, and with the catalogue's words as further rows."""

import numpy as np

from ease_pipeline.compute.matrices import Matrix, row_sizes, stacked, with_values
from ease_pipeline.data.catalog import word_rows
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.choices import Choices


def fitted_rows(data: Dataset, choices: Choices) -> Matrix:
    """Make the rows that a model is fitted to: the users', and then one for each word if the choices use words.

    A user's row depends on nobody else's, so that a night changes only the rows of those who did something.
    """
    rows = data.training
    if choices.damping:
        sizes = row_sizes(rows)
        factors = (choices.damping_size / np.maximum(sizes, 1)) ** choices.damping
        rows = with_values(rows, rows.data * np.repeat(factors.astype(np.float32), sizes))
    if choices.words and data.words is not None:
        rows = stacked([rows, word_rows(data.words[: len(data.items)]) * np.float32(choices.words)])
    return rows


def neutral_size(data: Dataset, damping: float) -> float:
    """Find the `damping_size` that leaves R's sum of squares as it is, so that λ keeps its meaning."""
    sizes = row_sizes(data.training).astype(float)
    # Damping multiplies the squares of a row by (damping_size / its size) to twice its power.
    damped_total = (sizes[sizes > 0] ** (1 - 2 * damping)).sum()
    return float((sizes.sum() / damped_total) ** (1 / (2 * damping)))
