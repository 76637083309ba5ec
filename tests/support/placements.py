"""The generated shop with the tables that placements read, and short ways to call them."""

from datetime import timedelta

from tests.support.clock import today
from tests.support.stock import open_stock

CAMPAIGNS, PAIRS = "TABLE campaigns", "TABLE pairs"


def open_placements(shop, id_type="integer", spelled="@", **placements):
    open_stock(shop, id_type, spelled).sql(f"""
        CREATE TABLE campaigns (item {id_type}, slot integer, starts_at timestamptz, ends_at timestamptz);
        CREATE TABLE pairs (one {id_type}, other {id_type})
    """)
    shop.configure(placements=placements)
    return shop


def place(shop, **placements):
    shop.configure(placements=placements)
    return shop.json("rules")


def shown(shop, call, columns="item_id"):
    """The entries of recommend_at with those arguments. Their ranks have no gap, and no item comes twice."""
    rows = shop.sql(f"SELECT rank, item_id, {columns} FROM ease.recommend_at({call})")
    assert [row[0] for row in rows] == list(range(1, len({row[1] for row in rows}) + 1))
    return [row[2:] if "," in columns else row[2] for row in rows]


def log(shop, placement, user, items, days_ago=0):
    shop.sql("SELECT ease.log_shown(%s, %s, %s, now() - %s * interval '1 day')", placement, user, items, days_ago)


def experiment(arms, starts=-21, ends=None, placements=("home",), backdated=True):
    days = {
        key: str(today() + timedelta(days=day)) for key, day in (("starts", starts), ("ends", ends)) if day is not None
    }
    return {"placements": list(placements), "arms": arms, "backdated": backdated} | days
