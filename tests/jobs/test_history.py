"""A rollback goes by what was live, and a command that only tries something out expires nothing."""

from tests.support.stock import kept_versions

LOSE_HALF = "DELETE FROM orders WHERE customer_id > 300"


def test_a_rollback_undoes_a_promotion(shop):
    for _ in range(4):
        shop.add_orders()
        shop.run()
    shop.promote(2)
    shop.rollback()
    assert shop.live == 4
    assert [version.version for version in shop.registry.kept if version.was_rolled_back] == []
    shop.add_orders()
    assert shop.run()["status"] == "published"


def test_dry_runs_expire_no_variant_and_no_rejected_version(shop):
    shop.configure(variants={"calm": {"model": {"regularization": 500}}})
    shop.run()
    shop.sql(LOSE_HALF)
    rejected = shop.run()["version"]
    before = shop.sql("TABLE ease.variant_versions")
    shop.configure(variants={"calm": None})
    for regularization in (10, 20, 30):
        shop.configure(model={"regularization": regularization})
        shop.run(dry_run=True)
    assert shop.sql("TABLE ease.variant_versions") == before
    shop.ease("report", rejected)
    assert len(kept_versions(shop)) == 4


def test_a_purge_whose_version_is_rejected_leaves_those_to_go_back_to(shop):
    shop.run()
    shop.run(force=True)
    shop.sql(LOSE_HALF)
    assert "Older versions stay" in shop.ease("forget", 1, "--purge", status=3).stderr
    assert "--purge` has not expired" in shop.ease("status", status=6).stdout
    shop.rollback()
    assert shop.live == 1
