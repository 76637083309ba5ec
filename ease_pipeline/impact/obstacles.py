"""This module says why the source's rows cannot be set beside the showings, if that is so."""

from ease_pipeline.data.store.sync import Extraction

WAITS = "Credit and verdicts are not worked out"


def obstacle(extraction: Extraction, since: float) -> str | None:
    """Give the cause and the fix. Only the rows from that time on matter."""
    time = extraction.time
    if time and time.needs_zone and time.zone is None:
        return (
            f"{WAITS}, because {time.column.name} holds {'dates' if time.holds_dates else 'times'} without a zone, "
            "so it is not known which rows came after a showing. "
            'Name their zone under [source], as in timezone = "Europe/Berlin" or timezone = "UTC". '
            "That counts from the next run that is neither rejected nor held."
        )
    currencies = extraction.currencies
    names = currencies.since(since) if currencies else []
    if currencies and len(names) > 1:
        return (
            f"{WAITS}, because the rows have several values of {currencies.column}, such as {names[0]!r} and "
            f"{names[-1]!r}, and amounts in different currencies cannot be added up. "
            "Convert source.revenue to one currency in source.query. Once it is in one, set source.one_currency = true."
        )
    return None
