"""A row is set beside a showing only as an instant, and a day keeps its bounds."""

from datetime import timedelta

import pytest

from ease_pipeline.core.zones import midnight
from tests.support.clock import today
from tests.support.money import ARMS, SHOWN, buy, credit, live, mail, noon, results, run_mailing, with_revenue
from tests.support.placements import experiment, log
from tests.support.project import matrix

LOCAL_TIMES = [
    ("America/Denver", "timestamp", "@"),
    ("Europe/Berlin", "timestamp", "@"),
    ("America/Denver", "date", "@"),
    ("Pacific/Auckland", "integer", "to_char(@, 'YYYYMMDD')::int"),
    ("Asia/Tokyo", "timestamp", "date_trunc('day', @)"),
]


@pytest.mark.parametrize(("zone", "kind", "written"), matrix(LOCAL_TIMES, cut=LOCAL_TIMES[1:3]))
def test_local_times_count_once_their_zone_is_known(shop, zone, kind, written):
    with_revenue(shop, a=experiment(ARMS, starts=-21)).run()
    evening = f"CAST('{midnight(today() - timedelta(days=20), zone) + timedelta(hours=20)}' AS timestamptz)"
    mail(shop, evening)
    buy(shop, f"{evening} + interval '10 minutes'")
    right = shop.sql(f"SELECT count(*), sum(paid) FROM orders WHERE product_id = {SHOWN}")[0]
    # Everybody also bought it just before: ten minutes, or on the date before.
    before = "10 minutes" if (kind, written) == ("timestamp", "@") else "21 hours"
    shop.sql(f"INSERT INTO orders SELECT generate_series(1, 600), {SHOWN}, {evening} - interval '{before}', 7")
    local = written.replace("@", f"created_at AT TIME ZONE '{zone}'")
    shop.sql(f"ALTER TABLE orders ALTER created_at TYPE {kind} USING {local}")

    assert "without a zone" in shop.run()["detail"]
    assert "without a zone" in shop.ease("impact").stdout
    assert credit(shop) == (None, None)
    assert live(shop)["mean"] is None
    assert live(shop).users > 250
    assert "without a zone" in live(shop).summary

    shop.configure(source={"timezone": zone})
    assert "without a zone" not in shop.run()["detail"]
    assert credit(shop) == right
    assert live(shop).verdict == "better"


def test_naming_the_zone_passes_the_gate_and_utc_changes_no_list(shop):
    shop.sql("ALTER TABLE orders ALTER created_at TYPE timestamp USING created_at AT TIME ZONE 'UTC'")
    shop.run()
    shop.configure(source={"timezone": "UTC"})
    assert shop.run()["status"] == "unchanged"
    shop.configure(source={"timezone": "America/Denver"})
    assert shop.run()["status"] == "published"


def test_another_zone_for_the_schedule_moves_no_figure_and_cuts_the_later_days(shop):
    before = results(run_mailing(shop, days_ago=20, ends=-10))
    shop.configure(schedule={"timezone": "Asia/Tokyo"})
    shop.ease("impact")
    assert results(shop) == before
    for hours in (11, 13, 26, 28):  # Tokyo's days begin at 15:00 in UTC.
        shop.sql(f"SELECT ease.log_shown('home', NULL, '{{}}', {noon(20)} + interval '{hours} hours')")
    shop.ease("impact")
    days = shop.sql("SELECT day, lists_shown FROM ease.placement_results WHERE arm IS NULL ORDER BY 1")
    assert [((today() - day).days, lists) for day, lists in days] == [(20, 1), (19, 2), (18, 1)]


def test_cet_has_summer_time_everywhere(shop):
    shop.sql("ALTER TABLE orders ALTER created_at TYPE timestamp USING created_at AT TIME ZONE 'UTC'")
    shop.sql(f"INSERT INTO orders VALUES (1, {SHOWN}, '2024-07-02 00:20'), (2, {SHOWN}, '2024-07-02 00:40')")
    campaigns = "VALUES (7, 1, date '2024-07-02', NULL)"
    with_revenue(shop).configure(source={"timezone": "CET"}, schedule={"timezone": "CET"}, impact={"keep": "99999d"})
    shop.configure(placements={"home": {"campaigns": campaigns}})
    shop.run()
    mail(shop, "'2024-07-01 22:30Z'")
    shop.ease("impact")
    assert shop.sql("SELECT day::text, items_taken FROM ease.placement_results") == [("2024-07-02", 1)]
    assert shop.value("SELECT starts_at = '2024-07-01 22:00Z' FROM ease.campaign_items")


def test_a_campaigns_times_may_be_text(shop):
    ends = {
        "2030-01-05": "2030-01-06 05:00",
        "Jan 5, 2030": "2030-01-06 05:00",
        "2030-01-05 18:30": "2030-01-05 23:30",
        "2030-01-05 6:30 PM": "2030-01-05 23:30",
        "2030-01-05T18:30:00.5Z": "2030-01-05 18:30",
        "2030-01-05 18:30-08": "2030-01-06 02:30",
        "2030-01-05 18:30 Europe/Berlin": "2030-01-05 17:30",
        "": None,
    }
    rows = ", ".join(f"({item}, 1, NULL, '{text}')" for item, text in enumerate(ends, start=1))
    shop.configure(placements={"home": {"campaigns": f"VALUES {rows}"}}, schedule={"timezone": "America/New_York"})
    shop.run()
    stored = "SELECT to_char(ends_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI') FROM ease.campaign_items ORDER BY number"
    assert shop.column(stored) == list(ends.values())


def test_showings_that_are_loaded_during_a_run_wait_for_the_next(shop, monkeypatch):
    from ease_pipeline.jobs.steps import impact

    with_revenue(shop).run()
    shop.sql(f"INSERT INTO orders VALUES (1, {SHOWN}, {noon(99)}, 25), (1, NULL, {noon(98)}, -5)")
    judge = impact.refusal_of_rows

    def load_and_judge(*arguments):
        log(shop, "home", 1, [SHOWN], 101)
        return judge(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(impact, "refusal_of_rows", load_and_judge)
        shop.run()
    assert credit(shop) == (None, None)
    shop.run()
    assert credit(shop) == (1, 20)


@pytest.mark.parametrize(
    ("setup", "flags", "zone"),
    [
        ("ALTER DATABASE {} SET timezone = 'America/Denver'", [], "America/Denver"),
        ("ALTER TABLE orders ALTER created_at SET DEFAULT now() AT TIME ZONE 'Asia/Tokyo'", [], "Asia/Tokyo"),
        ("ALTER DATABASE {} SET timezone = 'UTC'", ["--timezone", "Europe/Berlin"], "Europe/Berlin"),
        ("ALTER DATABASE {} SET timezone = 'UTC'", [], None),
    ],
)
def test_init_proposes_a_zone(database, orders, setup, flags, zone):
    database.create("orders", "customer_id integer, product_id integer, created_at timestamp", orders)
    database.sql(setup.format(database.value("SELECT current_database()")))
    assert database.json("init", "--yes", *flags)["source"].get("timezone") == zone
    assert ('# timezone = "UTC"' in database.config.read_text()) == (zone is None)


@pytest.mark.long
def test_instants_that_are_the_shops_midnights_count_as_dates(shop):
    shop.configure(schedule={"timezone": "Asia/Taipei"})
    taken = credit(run_mailing(shop, days_ago=10))[0]
    shop.sql("UPDATE orders SET created_at = date_trunc('day', created_at, 'Asia/Taipei')")
    shop.run()
    assert credit(shop)[0] == taken
