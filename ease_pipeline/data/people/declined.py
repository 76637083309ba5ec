"""This module finds what guests have had and do not want, which must stay out of their lists and lead nowhere."""

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.data.streams.kept import DayRows

DECLINED = "(declined)"  # Such rows have this kind in visitor_events, and the SQL functions name it too.


def are_declined(rows: DayRows, amounts: Array) -> Mask:
    """Mark all rows of each visitor and item whose latest row was a return or a dislike, or of which none counts.

    Args:
        rows: Some of the source's rows that have a visitor.
        amounts: What each adds, with NaN where it only counts as seen.
    """
    if (amounts > 0).all():
        return np.zeros(len(amounts), bool)
    times = {
        "liked": np.where(amounts > 0, rows.seconds, -np.inf),
        "against": np.where(amounts <= 0, rows.seconds, -np.inf),
    }
    latest = pd.DataFrame(times).groupby([rows.visitor, rows.item]).transform("max")
    return np.asarray(latest["against"] >= latest["liked"])
