import io
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from ease_pipeline.core.errors import DamagedFileError, StorageError
from ease_pipeline.core.files import Folder
from ease_pipeline.jobs.commands.lookups import Request, explain
from ease_pipeline.registry.artifacts import Artifact
from tests.support.project import ADJUSTED, EASE, LAYOUTS, matrix, outcomes
from tests.support.reference import assert_published, ease_weights, shop_table
from tests.support.trackers import Tracked, rows_in


@pytest.mark.parametrize("kind", matrix(LAYOUTS, cut=["dense", "dual", "sparse", "user-knn"]))
def test_every_model_is_published_loads_back_and_explains_itself(shop, kind):
    shop.configure(model=ADJUSTED)
    shop.configure(**LAYOUTS[kind])
    result = shop.run()
    assert result["status"] == "published"
    assert (result["training"]["solver"] or result["training"]["kind"]) == kind
    assert set(result["metrics"]) == {"ease", "item-knn", "user-knn", "popularity"}
    assert outcomes(result)["optimality"] == ("passed" if result["training"]["solver"] else "skipped")
    before = shop.lists()
    shop.configure(publish={"eligible_items": "SELECT product_id FROM orders"})
    assert shop.flow("refresh")["version"] == 2
    assert shop.lists().equals(before)
    for row in before[before["rank"] <= 2].head(4).itertuples():
        found = explain(shop.settings, Request(str(row.user_id)), str(row.item_id))
        assert sum(part["part"] for part in found["parts"]) == pytest.approx(row.score, rel=1e-5)
        largest = found["parts"][0]
        is_reason = largest["item_id"] is not None and largest["part"] >= 0.1 * row.score
        assert (largest["item_id"] == row.because_item_id) == is_reason


def test_an_artifact_is_plain_files_that_other_tools_can_read(shop, monkeypatch):
    monkeypatch.setattr("ease_pipeline.registry.arrays.PART_BYTES", 30_000)
    shop.run()
    folder = Path(shop.value("SELECT artifact FROM ease.model_versions"))
    manifest = json.loads((folder / "manifest.json").read_text())
    assert {path.suffix for path in folder.iterdir()} == {".json", ".npy", ".parquet"}
    assert manifest["format"] == 3
    assert manifest["settings"]["model"]["regularization"] == 50
    parts = manifest["components"]["model"]["arrays"]["by_column"]["parts"]
    weights = np.vstack([np.load(folder / part["file"], allow_pickle=False) for part in parts]).T
    assert len(parts) == 2
    assert (Artifact(str(folder)).read_scorer().model.by_column == weights.T).all()
    np.testing.assert_allclose(weights, ease_weights(shop_table(shop), 50), atol=1e-6)
    for path in folder.iterdir():
        content = path.read_bytes()
        flipped = content[:-3] + bytes([content[-3] ^ 1]) + content[-2:]
        cut_short = content[:-9]
        for damaged in (flipped, cut_short, b""):
            path.write_bytes(damaged)
            with pytest.raises(DamagedFileError, match=path.name):
                Artifact(str(folder)).read_scorer()
        path.write_bytes(content)


def test_a_damaged_artifact_costs_a_refit_and_nothing_else(shop):
    def damage():
        for path in shop.folder.glob(".ease/artifacts/*/*/model.by_column.0.npy"):
            path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")

    shop.run()
    damage()
    shop.configure(publish={"k": 99})
    assert "by_column.0.npy is damaged" in shop.ease("refresh", status=1).stderr
    assert shop.live == 1
    assert shop.run()["training"]["method"] == "refit"
    damage()
    shop.add_orders()
    assert shop.run()["training"]["method"] == "refit"
    assert_published(shop.lists(), shop_table(shop), 50, k=99)


@pytest.fixture
def s3(monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "local")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "local")
    s3fs.S3FileSystem.clear_instance_cache()
    yield s3fs.S3FileSystem(use_listings_cache=False)
    server.stop()


def test_an_overwrite_that_fails_leaves_the_good_object(s3):
    def failing():
        yield b"half"
        raise OSError("the disk is gone")

    s3.mkdir("overwritten")
    folder = Folder("s3://overwritten/folder")
    folder.write("manifest.json", [b"good"])
    with pytest.raises(StorageError):
        folder.write("manifest.json", failing())
    assert s3.cat("overwritten/folder/manifest.json") == b"good"


def test_with_an_object_store_a_new_container_runs_incrementally(shop, s3):
    shop.configure(store={"cache": "s3://bucket/cache", "artifacts": "s3://bucket/models", "keep": 1})
    assert "s3://bucket/cache" in shop.ease("run", status=1).stderr
    s3.mkdir("bucket")
    shop.run()
    shop.add_orders()
    shop.configure(store={"path": "another-container"})
    result = shop.json("run", command=EASE)
    assert result["rows_read"] == 2
    assert result["training"]["method"] == "update"
    assert_published(shop.lists(), shop_table(shop), 50)
    assert len(s3.glob("bucket/models/*/v*/manifest.json")) == 1
    assert s3.exists(result["report"])


@pytest.mark.long
def test_an_object_store_keeps_the_kinds_of_event(database, s3):
    s3.mkdir("kinds")
    shop = Tracked(database, days=5)
    shop.configure(store={"cache": "s3://kinds/cache"})
    first = shop.extract()
    again = shop.extract()
    assert again.rows_read == 0
    assert rows_in(again.kinds["view"]) == rows_in(first.kinds["view"]) == shop.rows_between(0, 2e9)
    shop.configure(events={"view": None})
    shop.extract()
    assert not s3.glob("kinds/cache/*/events/**")


def test_a_purge_reaches_the_old_versions_of_a_bucket(shop, s3):
    def holders_of(text):
        found = s3.call_s3("list_object_versions", Bucket="versioned")["Versions"]
        maps = [file for file in found if "user" in file["Key"] and file["Key"].endswith(".parquet")]
        contents = [versions.cat_file(f"versioned/{file['Key']}", version_id=file["VersionId"]) for file in maps]
        return [content for content in contents if text in str(pq.read_table(io.BytesIO(content)).to_pydict())]

    versions = type(s3)(version_aware=True)
    s3.mkdir("versioned")
    s3.make_bucket_versioned("versioned")
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text USING 'user' || customer_id || '@'")
    shop.configure(store={"cache": "s3://versioned/cache", "artifacts": "s3://versioned/models"})
    shop.run()
    assert holders_of("user5@")
    shop.ease("forget", "user5@", "--purge")
    assert holders_of("user5@") == []
    assert holders_of("user6@")
