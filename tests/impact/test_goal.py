"""Only the goal is credited, and an edit of the goal is neither a purge nor a correction of final figures."""

from tests.support.money import SHOWN, mail, noon, with_revenue

DAYS = "SELECT items_taken, revenue FROM ease.placement_results ORDER BY day"


def test_views_leave_the_open_figures_however_many_they_are(shop):
    shop.sql(f"DELETE FROM orders WHERE created_at > {noon(15)}")
    with_revenue(shop).sql("ALTER TABLE orders ADD kind text DEFAULT 'purchase'")
    shop.configure(source={"event": "kind", "weights": {"view": 1, "purchase": 5}, "goal": "*"})
    shop.run()
    for days_ago in (100, 10):
        mail(shop, noon(days_ago))
        shop.sql(f"""INSERT INTO orders
                     SELECT 1 + n % 600, {SHOWN}, {noon(days_ago)} + n * interval '1 second', 0, 'view'
                     FROM generate_series(1, 30000 / {days_ago}) AS n
                     UNION ALL
                     SELECT n, {SHOWN}, {noon(days_ago - 1)}, 10, 'purchase' FROM generate_series(1, 20) AS n
                     UNION ALL
                     SELECT 1, {SHOWN}, {noon(days_ago - 2)}, -10, 'refund'""")
    shop.run()
    assert shop.sql(DAYS) == [(320, 190), (3020, 190)]

    shop.configure(source={"goal": None})
    shop.run()
    assert shop.sql(DAYS) == [(320, 190), (20, 190)]
    shop.sql(f"DELETE FROM orders WHERE customer_id = 2 AND product_id = {SHOWN} AND kind = 'purchase'")
    shop.run()
    assert shop.sql(DAYS) == [(320, 190), (19, 180)]
