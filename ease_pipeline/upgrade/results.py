"""This module completes the days and the experiments of release 0.3.0, which recorded them without their zone."""

from ease_pipeline.core.settings import Settings
from ease_pipeline.impact.experiments import NO_END
from ease_pipeline.postgres.database import Transaction


def convert_results(transaction: Transaction, today: Settings) -> None:
    zone = transaction.value("released_zone") or today.schedule.timezone
    transaction.run("put_days_into_zone", zone=zone)
    transaction.run("date_experiments", zone=zone, no_end=NO_END)
