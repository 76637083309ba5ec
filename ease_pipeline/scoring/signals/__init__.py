"""Each signal has a file here. They are fitted and tuned in this order."""

from ease_pipeline.scoring.signal import Signal
from ease_pipeline.scoring.signals import blend, interest, mix, new_items, recency, trend, variety

SIGNALS: list[type[Signal]] = [
    trend.Trend,
    recency.Recency,
    blend.Blend,
    mix.Mix,
    variety.Variety,
    interest.Interest,
    new_items.NewItems,
]
