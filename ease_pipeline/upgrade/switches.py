"""Releases up to 0.3.0 kept no history of what was live. This module works it out from the run history."""

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.history import History


def convert_switches(transaction: Transaction) -> None:
    history = History()
    for switch in transaction.rows("released_switches"):
        if switch["command"] == "rollback" and switch["version"] in history.earlier:
            history = history.back_to(switch["version"], was_rolled_back=False)
        else:
            history = history.forward_to(switch["version"])
    transaction.run("record_earlier_live", versions=list(history.earlier))
