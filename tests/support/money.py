"""The generated shop with revenue and a mailing, and short ways to read what that earned."""

from datetime import date, timedelta

from ease_pipeline.postgres.objects import LOG_TABLES
from tests.support.clock import today
from tests.support.placements import experiment
from tests.support.project import ANY_ROWS

ARMS = {"external": 50, "live": 50}
SHOWN = 500
PRICE = 200
# Of the 600 users, 60% in `live` and 20% in `external` buy the item that they were shown.
BUYERS = "generate_series(1, 600) AS n WHERE n % 5 < CASE ease.arm('a', n) WHEN 'live' THEN 3 ELSE 1 END"
DAYS = """SELECT day, placement, arm, lists_shown, users, items_taken, revenue, experiment
          FROM ease.placement_results ORDER BY day, placement, arm"""
FIGURES = """SELECT experiment, arm, metric, users, mean, plain_mean, lift, low, high, verdict
             FROM ease.experiment_results ORDER BY 1, 2, 3"""


def noon(days_ago):
    """SQL for noon in UTC, that many days ago."""
    return f"CAST('{today() - timedelta(days=days_ago)} 12:00Z' AS timestamptz)"


def with_revenue(shop, **experiments):
    """Gives each order a price of 10, adds the placement home, and configures each keyword as an experiment."""
    shop.sql("ALTER TABLE orders ADD paid float8 DEFAULT 10")
    shop.configure(source={"revenue": "paid"}, gate=ANY_ROWS, placements={"home": {}}, experiments=experiments)
    return shop


def with_visitors(shop, **experiments):
    """Does the same, and also gives the orders the column cookie, and lets log_event take clicks."""
    with_revenue(shop, **experiments).sql("ALTER TABLE orders ADD cookie text")
    shop.configure(source={"visitor": "cookie"}, events={"click": {}})
    return shop


def mail(shop, at):
    """Logs that every user was shown the item SHOWN. `at` is SQL for the time."""
    shop.sql(f"SELECT ease.log_shown('home', n, '{{{SHOWN}}}', {at}) FROM generate_series(1, 600) AS n")


def buy(shop, at):
    """Lets the BUYERS order the item SHOWN. `at` is SQL for the time, in which `n` is the user."""
    shop.sql(f"INSERT INTO orders SELECT n, {SHOWN}, {at}, {PRICE} FROM {BUYERS}")


def run_mailing(shop, days_ago, ends=None):
    """Mails everybody that many days ago, in an experiment that `live` wins. Its last day `ends` counts from today."""
    with_revenue(shop, a=experiment(ARMS, starts=-days_ago, ends=ends)).run()
    mail(shop, noon(days_ago))
    buy(shop, f"{noon(days_ago)} + n * interval '1 minute'")
    shop.run()
    return shop


def results(shop):
    """All figures of the placements, and all of the experiments."""
    return shop.sql(DAYS), shop.sql(FIGURES)


def credit(shop):
    """The items taken and the revenue, summed over all days and placements."""
    return shop.sql("SELECT sum(items_taken), sum(revenue) FROM ease.placement_results")[0]


def live(shop, metric="revenue"):
    """The row of experiment_results for the arm `live`."""
    return shop.frame(f"SELECT * FROM ease.experiment_results WHERE (arm, metric) = ('live', '{metric}')").iloc[0]


def let_days_pass(shop, days):
    """Puts every time of the orders, the log, the ledger and the experiments back. No other clock can be set here."""
    columns = shop.sql(
        """SELECT table_schema || '.' || table_name, column_name FROM information_schema.columns
           WHERE (table_name = ANY (%s) AND (data_type ~ '^(timestamp|date)' OR column_name = 'source_day'))
              OR (table_name, column_name) = ('orders', 'created_at') AND is_updatable = 'YES'""",
        list(LOG_TABLES),
    )
    for table, column in columns:
        if column in ("day", "source_day"):
            # A day is part of a key, so all rows first move far away, where none can land on another.
            shop.sql(f"UPDATE {table} SET {column} = {column} - 9999")
            shop.sql(f"UPDATE {table} SET {column} = {column} + 9999 - {days}")
        else:
            shop.sql(f"UPDATE {table} SET {column} = {column} - interval '{days} days' WHERE {column} < '8000-01-01'")
    for keys in shop.sections["experiments"].values():
        for key in keys.keys() & {"starts", "ends"}:
            keys[key] = str(date.fromisoformat(keys[key]) - timedelta(days=days))
    shop.configure()  # This writes the edited sections to the file.
