"""Release 0.3.0 had `max_` keys under [gate], and recorded them with each version."""

import pytest

from ease_pipeline.core.redaction import HIDDEN
from tests.support.releases import NoHistoryError, Release

RECORDED = "SELECT settings FROM ease.model_versions ORDER BY version"
WITH_PASSWORD = """UPDATE ease.version_records
                   SET settings = jsonb_set(settings, '{model,dask_scheduler}', '"tls://me:hunter2@dask"')"""


@pytest.fixture
def release(prefect):
    try:
        release = Release("47730ac")
    except NoHistoryError as absence:
        pytest.skip(str(absence))
    with release.process:
        yield release


def test_an_upgrade_converts_the_recorded_keys_and_a_rejection_still_stands(release, shop):
    shop.configure(gate={"max_shrink": 0.25, "max_churn": 0.1, "limits": {"list_churn": 0.6}})
    release.json(shop, "run")
    shop.sql("DELETE FROM orders WHERE customer_id % 2 = 0")
    rejected = release.json(shop, "run", status=3)
    shop.sql(WITH_PASSWORD)
    assert "limits = { row_count = 0.25 }" in shop.ease("upgrade", status=2).stderr

    limits = {"row_count": 0.25, "list_churn": 0.6}
    shop.configure(gate={"max_shrink": None, "max_churn": None, "limits": limits})
    again = shop.run()
    assert again["status"] == "rejected"
    assert again["version"] == rejected["version"]
    for settings in shop.column(RECORDED):
        assert settings["gate"]["limits"] == limits
        assert "max_shrink" not in settings["gate"]
        assert settings["model"]["dask_scheduler"] == HIDDEN
