"""The releases took every weighted kind of event for the goal."""

import pytest

from tests.support.project import outcomes
from tests.support.trackers import VIEWS, Tracked

pytestmark = pytest.mark.parametrize("release", ["47730ac"], indirect=True)


def test_the_first_night_with_signs_is_not_rejected(release, project):
    shop = Tracked(project)
    shop.sql("""CREATE VIEW t AS
                SELECT coalesce(customer_id, 1000 + substr(cookie, 2)::int % 500) AS customer_id, product_id, viewed_at,
                       CASE WHEN product_id % 5 = 0 THEN 'search' ELSE 'view' END AS kind
                FROM views
                UNION ALL SELECT *, 'buy' FROM orders""")
    source = VIEWS | {"table": "t", "visitor": None, "event": "kind", "weights": {"view": 1, "buy": 5}}
    del shop.sections["events"]
    shop.configure(source=source, gate={"warn_only": None})
    assert release.json(shop, "run")["status"] == "published"
    for _ in range(2):
        result = shop.add_day().run()
        assert result["status"] == "published", result["detail"]
        assert outcomes(result)["past_rows"] == "passed"
        assert outcomes(result)["events.view"] == "passed"
