"""The generated shop with the tables that placements read, and short ways to call them."""

from datetime import timedelta

from tests.support.clock import today
from tests.support.stock import open_stock

CAMPAIGNS = "TABLE campaigns"
PAIRS = "TABLE pairs"


def open_placements(shop, id_type="integer", spelled="@", **placements):
    """Opens the stock, adds empty tables of campaigns and pairs, and configures each keyword as a placement.

    `id_type` and `spelled` are those of `open_stock`.
    """
    open_stock(shop, id_type, spelled).sql(f"""
        CREATE TABLE campaigns (item {id_type}, slot integer, starts_at timestamptz, ends_at timestamptz);
        CREATE TABLE pairs (one {id_type}, other {id_type})
    """)
    shop.configure(placements=placements)
    return shop


def place(shop, **placements):
    """Configures each keyword as a placement, and returns the answer of `ease rules`. None removes a placement."""
    shop.configure(placements=placements)
    return shop.json("rules")


def shown(shop, call, columns="item_id"):
    """The entries that recommend_at gives. It checks that their ranks have no gap, and that no item comes twice.

    Args:
        call: The arguments of recommend_at, as SQL.
        columns: What to select. One column gives a list of values, and several give a list of tuples.
    """
    rows = shop.sql(f"SELECT rank, item_id, {columns} FROM ease.recommend_at({call})")
    ranks = [row[0] for row in rows]
    items = {row[1] for row in rows}
    assert ranks == list(range(1, len(items) + 1))
    if "," in columns:
        return [row[2:] for row in rows]
    return [row[2] for row in rows]


def log(shop, placement, user, items, days_ago=0):
    shop.sql("SELECT ease.log_shown(%s, %s, %s, now() - %s * interval '1 day')", placement, user, items, days_ago)


def experiment(arms, starts=-21, ends=None, placements=("home",), *, backdated=True):
    """The settings of an experiment.

    Args:
        arms: Each arm's share, by its name.
        starts: Its first day, counted from today. None leaves the key out.
        ends: Its last day, likewise.
    """
    settings = {"placements": list(placements), "arms": arms, "backdated": backdated}
    for key, day in (("starts", starts), ("ends", ends)):
        if day is not None:
            settings[key] = str(today() + timedelta(days=day))
    return settings
