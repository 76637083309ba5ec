"""An erased id is hidden wherever a message can quote it, and nowhere in our own counts, dates and SQL."""

import psycopg
import pytest

from ease_pipeline.core.errors import EaseError, describe_failure, storage_errors
from ease_pipeline.core.redaction import HIDDEN, redacted_message, text_digest
from ease_pipeline.data.source.crowds import crowd_warning
from ease_pipeline.postgres.address import DATABASE_VARIABLE, Address
from ease_pipeline.postgres.faults import database_errors

GONE = "ann@example.com"
ERASED = frozenset(map(text_digest, [GONE, "0", "1", "day"]))


@pytest.mark.parametrize(
    "message",
    [
        "events.view: On 1 January 2027, 0% of the events came. 1 day is left as last accepted.",
        "SELECT sku, count(*) FROM views WHERE at >= '2027-01-01' GROUP BY 1 ORDER BY 1 DESC",
        "The artifact of version 1 cannot be used: /store/1/manifest.json is missing.",
    ],
)
def test_our_own_wording_stays(message):
    assert redacted_message(message, ERASED) == message


@pytest.mark.parametrize("setting", [None, "source.where"])
@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("22P02", "bad"),
        ("57014", "bad"),
        ("53100", "bad"),
        ("55P03", "bad"),
        ("08006", "bad"),
        ("42501", "row-level security"),
        ("40001", "conflict with recovery"),
    ],
)
def test_whatever_postgres_says_is_searched_and_our_advice_is_not(project, state, words, setting):
    statement = f"DO $$ BEGIN RAISE E'{words}\\nfor {GONE}' USING ERRCODE = '{state}'; END $$"
    address = Address.parse("postgresql://shop@localhost/shop", DATABASE_VARIABLE)
    with pytest.raises(EaseError) as raised, database_errors(address, setting):
        project.sql(statement)
    message = str(raised.value)
    assert GONE in message
    assert redacted_message(message, ERASED) == message.replace(GONE, HIDDEN)


def test_an_id_is_hidden_in_a_librarys_error_in_quotes_and_in_the_warning_about_a_crowd():
    with pytest.raises(EaseError) as raised, storage_errors("s3://bucket/1"):
        raise ValueError(GONE)
    messages = [
        str(raised.value),
        "Version 1 failed. " + describe_failure(ValueError(f"no row for\n{GONE}")),
        describe_failure(psycopg.errors.UniqueViolation(f"Key (id)=({GONE}) exists")),
        f"Encountered exception during execution: Refused({GONE})",
        f"1 row has the value {GONE!r}.",
        crowd_warning("customer_id", GONE, 0.01, has_where=False),
    ]
    for message in messages:
        assert GONE in message
        assert redacted_message(message, ERASED) == message.replace(GONE, HIDDEN)
