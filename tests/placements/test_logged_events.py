"""What log_event takes and refuses, and the visitor of a showing."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.project import ANY_ROWS

EVENTS = "SELECT kind, item_id, user_id, visitor, placement FROM ease.event_records ORDER BY event_number"
BOUGHT = {"table": "orders", "user": "customer_id", "item": "product_id", "time": "created_at"}


@pytest.fixture
def logging(shop):
    shop.configure(placements={"home": {}}, events={"click": {}, "bought": BOUGHT}, gate=ANY_ROWS)
    shop.run()
    return shop


def test_bad_calls_name_their_cause_and_write_nothing(logging, role):
    causes = {
        "log_event('clik', 1)": 'there is no event "clik"(.|\n)*log_event takes: click. ',
        "log_event(NULL, 1)": "there is no event NULL",
        "log_event('bought', 1)": "is read from a table or a query",
        "log_event('click', NULL)": "an event needs an item",
        "log_event('click', 1, placement => 'hom')": 'there is no placement "hom"',
        "log_event('click', 1, at => 'infinity')": "no event can have happened at",
        "log_event('click', 1, at => '1969-01-01')": "no event can have happened at",
        "log_event('click', 1, visitor => repeat('x', 1001))": "visitor has 1001 bytes",
        "log_shown('home', 1, '{1}', visitor => repeat('x', 1001))": "visitor has 1001 bytes",
    }
    for call, cause in causes.items():
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=cause):
            logging.sql(f"SELECT ease.{call}")
    assert logging.sql(EVENTS) == []

    logging.configure(publish={"reader_role": role})
    logging.run()
    logging.sql(f'GRANT EXECUTE ON FUNCTION ease.log_shown TO "{role}"')
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        logging.sql("SELECT ease.log_event('click', 1)", user=role)
    logging.sql(f'GRANT EXECUTE ON FUNCTION ease.log_event TO "{role}"')
    assert logging.sql("SELECT ease.log_event('click', 1, at => NULL)", user=role) == [(True,)]


def test_no_writer_waits_for_another_and_no_erased_id_is_written(logging):
    with logging.connect(autocommit=False) as slow, ThreadPoolExecutor(4) as pool:
        slow.execute("SELECT ease.log_event('click', 5, 2, 'phone', 'home')")
        assert all(pool.map(logging.value, ["SELECT ease.log_event('click', 5, 2, 'phone', 'home')"] * 8))
    assert logging.sql(EVENTS) == [("click", 5, 2, "phone", "home")] * 9

    logging.ease("forget", 1)
    logging.ease("forget", "--visitor", "gone")
    given = [(1, "laptop"), (2, "gone"), (None, "gone"), (2, ""), (None, "phone")]
    for user, visitor in given:
        logging.sql("SELECT ease.log_event('click', 5, %s, %s)", user, visitor)
        logging.sql("INSERT INTO ease.showings VALUES ('home', %s, '{5}', now(), %s)", user, visitor)
    written = [(None, None), (2, None), (None, None), (2, None), (None, "phone")]
    assert [row[2:4] for row in logging.sql(EVENTS)[9:]] == written
    assert logging.sql("SELECT user_id, visitor FROM ease.showings ORDER BY shown_at") == written


def test_a_kind_that_pages_may_still_log_goes_only_by_force(logging):
    logging.configure(events={"click": None, "clik": {}})
    assert "events.click is no longer in the settings" in logging.ease("rules", status=2).stderr
    assert logging.value("SELECT ease.log_event('click', 1)")
    logging.configure(events={"clik": None})
    assert "log_event no longer takes the event clik" in logging.ease("rules", status=2).stderr
    assert "log_event no longer takes the event click" in logging.ease("rules", "--force").stdout
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="there is no event"):
        logging.sql("SELECT ease.log_event('click', 1)")
    logging.configure(events={"click": {}})
    assert "log_event now takes the event click" in logging.ease("rules").stdout
    assert len(logging.sql(EVENTS)) == 1
