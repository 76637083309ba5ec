"""These settings name the signs of interest, such as views and carts, which stand beside the source's rows."""

from typing import Annotated, Self

from pydantic import model_validator

from ease_pipeline.core.roles import Changes, Hidden
from ease_pipeline.core.setting_types import NonNegative, Period, Section, Text, TimeUnit, Zone

DEFAULT_KEEP = "30d"
MOST_KINDS = 40  # Each kind is read, judged and tuned by itself.
KEYS_OF_A_TABLE = ("user", "visitor", "item", "time", "time_unit", "timezone", "where")


class EventSettings(Section):
    """These say where one kind of event comes from. With neither `table` nor `query`, log_event fills it."""

    table: Annotated[Text | None, Changes.SCORES] = None
    query: Annotated[Text | None, Changes.SCORES, Hidden.SQL] = None
    user: Annotated[Text | None, Changes.SCORES] = None
    visitor: Annotated[Text | None, Changes.SCORES] = None
    item: Annotated[Text | None, Changes.SCORES] = None
    time: Annotated[Text | None, Changes.SCORES] = None
    time_unit: Annotated[TimeUnit, Changes.SCORES] = "auto"
    timezone: Annotated[Zone | None, Changes.SCORES] = None
    where: Annotated[Text | None, Changes.SCORES, Hidden.SQL] = None
    weight: Annotated[NonNegative | None, Changes.SCORES] = None
    keep: Annotated[Period, Changes.SCORES] = DEFAULT_KEEP

    @property
    def is_logged(self) -> bool:
        return self.table is None and self.query is None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.table and self.query:
            raise ValueError("set only one of table and query")
        if not self.is_logged and not (self.item and self.time and (self.user or self.visitor)):
            raise ValueError("name the columns item and time, and user or visitor or both")
        stray = self.model_dump(include=set(KEYS_OF_A_TABLE), exclude_defaults=True)
        if self.is_logged and stray:
            raise ValueError(f"set table or query, or else remove {', '.join(stray)}, so that log_event fills it")
        return self
