"""Online Retail's last nights, one by one, with default settings."""

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.registry.artifacts import Artifact
from tests.support.project import outcomes
from tests.support.real_data import open_retail, retail
from tests.support.reference import normalized_weights, table_of

# Each statement spoils the source, and the rejection must give the words beside it.
FAULTS = {
    "DELETE FROM lines WHERE customer % 2 = 0": "history is gone",
    """UPDATE lines SET code = other.code
       FROM (SELECT ctid AS place, row_number() OVER () AS n FROM lines) AS this
       JOIN (SELECT code, row_number() OVER (ORDER BY md5(ctid::text)) AS n FROM lines) AS other USING (n)
       WHERE lines.ctid = this.place""": "shuffled",
    "UPDATE lines SET code = 'SKU-' || code": "ids that were respelled",
    """INSERT INTO lines SELECT bot, code, '2011-12-09', 1
       FROM generate_series(1, 2000) AS bot,
            (SELECT DISTINCT code FROM lines ORDER BY 1 LIMIT 8) AS basket""": "look like bots",
    "DELETE FROM lines WHERE at < '2011-12-09'": "history went from",
}


@pytest.mark.long
def test_night_after_night_is_published_cheaply_and_stays_exact(project):
    lines = retail()
    days = lines.time.dt.normalize()
    nights = pd.date_range(end=days.max(), periods=60)
    open_retail(project, lines[days < nights[0]])
    project.run()
    results = []
    for night in nights:
        project.insert("lines", lines[days == night])
        result = project.run()
        results.append(result)
        assert result["status"] == ("published" if (days == night).any() else "unchanged"), result["detail"]
        assert result["rows_read"] < 0.03 * (days <= night).sum()
    assert sum("tune" in result["seconds"] for result in results) >= 7
    published = [result for result in results if result["status"] == "published"]
    assert sum(result["training"]["method"] == "update" for result in published) >= 42

    scorer = Artifact(project.value("SELECT artifact FROM ease.model_versions WHERE is_live")).read_scorer()
    table = table_of(lines[["user", "item"]].drop_duplicates().assign(value=1))[scorer.data.items.texts()]
    table = table[table.any(axis=1)].to_numpy()  # One customer had nothing but postage, which is no product.
    choices = scorer.choices
    sizes = table.sum(axis=1, keepdims=True)
    rows = table * (choices.damping_size / sizes) ** choices.damping
    expected = table @ normalized_weights(rows, choices.regularization, choices.ridge_growth, choices.popularity_power)
    error = np.abs(scorer.model.scores(scorer.data.matrix) - expected).max()
    print(f"largest error {error:.1e}; most rows read {max(result['rows_read'] for result in results)}")
    assert error < 1e-4


@pytest.mark.long
def test_a_months_gap_passes_and_each_fault_is_rejected_with_its_reason(project):
    lines = retail()
    open_retail(project, lines[lines.time < "2011-11-08"])
    project.run()
    project.insert("lines", lines[lines.time >= "2011-11-08"])
    assert project.run()["status"] == "published"
    project.sql("CREATE TABLE good AS TABLE lines")
    for fault, reason in FAULTS.items():
        project.sql(fault)
        result = project.run()
        assert result["status"] == "rejected", outcomes(result)
        assert reason in result["detail"], outcomes(result)
        assert project.live == 2, outcomes(result)
        project.sql("TRUNCATE lines; INSERT INTO lines TABLE good")
    assert project.run()["status"] == "unchanged"
