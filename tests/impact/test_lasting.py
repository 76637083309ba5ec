"""A result stays what it was, apart from corrections that come in time, and erasures."""

import psycopg
import pytest

from tests.support.money import PRICE, SHOWN, credit, let_days_pass, live, mail, noon, results, run_mailing
from tests.support.project import ANY_ROWS, matrix

LOSSES = {
    "a purge": "DELETE FROM orders WHERE created_at < now() - interval '15 days'",
    "a purge that spares some": "DELETE FROM orders WHERE created_at < now() - interval '15 days' AND product_id <> 3",
    "merges": "UPDATE orders SET customer_id = customer_id + 300 WHERE customer_id <= 20",
    "ids that are gone from some rows": f"UPDATE orders SET customer_id = NULL WHERE product_id = {SHOWN}",
    "a deleted product": f"UPDATE orders SET product_id = NULL WHERE product_id = {SHOWN}",
    "deleted customers": "UPDATE orders SET customer_id = NULL WHERE customer_id <= 20",
    "a new id for the product": f"UPDATE orders SET product_id = 501 WHERE product_id = {SHOWN}",
}


@pytest.fixture
def finished(shop):
    """Its experiment has ended, and can still be corrected."""
    assert live(run_mailing(shop, days_ago=30, ends=-20)).verdict == "better"
    return shop


@pytest.mark.parametrize("loss", matrix(LOSSES, cut=["a purge that spares some"]))
def test_what_is_no_cancellation_moves_no_figure(finished, loss):
    before = results(finished)
    finished.sql(LOSSES[loss])
    for _ in range(2):
        assert finished.run()["status"] != "rejected"
        assert results(finished) == before


@pytest.mark.long
def test_nor_does_a_shorter_source_window(finished):
    before = results(finished)
    finished.configure(source={"window": "25d"})
    finished.run()
    assert results(finished) == before


def test_rows_that_the_gate_refuses_count_only_once_they_are_promoted(finished):
    before = results(finished)
    taken, _ = credit(finished)
    finished.configure(gate={"warn_only": None})
    finished.sql("DELETE FROM orders WHERE customer_id % 2 = 0")
    assert "the gate would reject the source's rows" in finished.ease("impact").stdout
    night = finished.run()
    assert f"version {night['version']} was rejected" in finished.ease("impact").stdout
    assert night["status"] == "rejected"
    assert results(finished) == before
    finished.promote(night["version"])
    finished.ease("impact")
    assert credit(finished)[0] < 0.6 * int(taken)


def test_a_load_that_ran_twice_does_not_double_the_revenue(finished):
    """Every user still has the same items, so the night has nothing to train."""
    before = results(finished)
    finished.configure(gate={"warn_only": None})
    finished.sql("INSERT INTO orders TABLE orders")
    assert "The figures stay as they were" in finished.run()["detail"]
    assert results(finished) == before
    finished.configure(gate=ANY_ROWS)
    assert "The figures stay" not in finished.run()["detail"]


def test_corrections_end_and_erasures_do_not(finished, caplog):
    taken, revenue = credit(finished)
    users = live(finished).users
    first, second, third = finished.column(
        f"SELECT customer_id FROM orders WHERE product_id = {SHOWN} AND ease.arm('a', customer_id) = 'live' LIMIT 3"
    )
    finished.sql(f"DELETE FROM orders WHERE (customer_id, product_id) = ({first}, {SHOWN})")
    assert "can correct its figures until" in finished.ease("impact").stdout
    assert credit(finished) == (taken - 1, revenue - PRICE)

    let_days_pass(finished, 30)
    assert finished.ease("impact").stdout.count("Its figures are final.") == 2
    before = results(finished)
    finished.sql(f"""DELETE FROM orders WHERE (customer_id, product_id) = ({second}, {SHOWN});
                     INSERT INTO orders VALUES ({third}, {SHOWN}, now(), -{PRICE}), (7, {SHOWN}, {noon(59)}, 99)""")
    mail(finished, noon(60))
    finished.configure(impact={"window": "1h"}, source={"revenue": None})
    assert "600 new showings are of days whose figures are final" in finished.ease("impact").stderr
    assert results(finished) == before
    assert finished.sql("TABLE ease.ledger_entries") == []

    finished.ease("forget", third)
    finished.ease("impact")
    assert credit(finished) == (taken - 2, revenue - 2 * PRICE)
    assert live(finished).users == users - 1
    assert finished.value("SELECT sum(lists_shown) FROM ease.placement_results") == 599


@pytest.mark.parametrize("change", ["DELETE FROM ease.showings", "UPDATE ease.showings SET user_id = 1"])
def test_the_log_is_only_added_to(finished, change):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="showings can only be added"):
        finished.sql(change)
    assert finished.value("SELECT ease.log_shown('home', 1, '{}')") is True


@pytest.mark.long
def test_trying_other_terms_makes_nothing_final(finished):
    before = results(finished)
    finished.configure(impact={"corrections": "4d", "window": "1h"})
    finished.ease("impact")
    assert results(finished) != before
    finished.configure(impact={"corrections": None, "window": None})
    finished.ease("impact")
    assert results(finished) == before


def test_an_erasure_does_not_wait_for_the_gate(finished):
    taken, _ = credit(finished)
    users = live(finished).users
    user = finished.value("SELECT min(n) FROM generate_series(5, 600, 5) AS n WHERE ease.arm('a', n) = 'live'")
    finished.configure(gate={"warn_only": None})
    finished.sql("DELETE FROM orders WHERE customer_id % 2 = 0")
    finished.ease("forget", user)
    assert finished.run()["status"] == "rejected"
    assert credit(finished)[0] == taken - 1
    assert live(finished).users == users - 1
