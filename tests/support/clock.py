"""Times for tests whose outcome must be the same on any day and at any hour."""

import time

import pandas as pd

# Generated shops end here, so that their rows fall into the same days whenever the tests run.
MIDNIGHT = pd.Timestamp.now("UTC").normalize()
YESTERDAY = MIDNIGHT - pd.Timedelta(days=1)
# This gives many rows one time, and so makes baskets. It bins by 30 days, as the last calendar month may have one day.
INTO_MONTHS = f"UPDATE orders SET created_at = date_bin('30 days', created_at, '{YESTERDAY}')"
LONGEST_TEST = pd.Timedelta(minutes=3)


def today(zone="UTC"):
    return pd.Timestamp.now(zone).date()


def wait_out_midnight(zone="UTC"):
    """Makes sure that the day does not change during a test that counts on it."""
    while today(zone) != (pd.Timestamp.now(zone) + LONGEST_TEST).date():
        time.sleep(1)
