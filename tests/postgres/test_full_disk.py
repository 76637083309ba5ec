"""The database server's disk fills up."""

import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.project import matrix, new_project
from tests.support.servers import small_disk


@pytest.mark.parametrize("spare", matrix([0, 400_000], cut=[0]))  # A version takes about 1.3 MB.
def test_a_lower_store_keep_and_an_erasure_work_on_a_full_disk(start, orders, spare):
    owner, [server] = start()
    with tempfile.TemporaryDirectory() as folder, small_disk(Path(folder), "64m") as disk:
        shutil.chown(disk, server.data.owner())
        disk.chmod(0o700)
        owner.sql(f"CREATE TABLESPACE small LOCATION '{disk}'")
        with new_project(server, owner.folder, "TABLESPACE small") as shop:
            shop.open_shop(orders)
            for _ in range(4):
                shop.run(force=True)
            (disk / "others").write_bytes(bytes(shutil.disk_usage(disk).free - spare))
            assert "lower store.keep" in shop.ease("run", "--force", status=1).stderr
            assert shutil.disk_usage(disk).free >= spare / 2
            assert shop.json("forget", 1)["had_lists"] == 1
            shop.configure(store={"keep": 2})
            assert [shop.run(force=True)["version"] for _ in range(2)] == [5, 6]
