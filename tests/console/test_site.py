"""What the console keeps between its pages."""

import pytest

from ease_pipeline.console.site import SiteKeeper
from ease_pipeline.postgres.embedded.server import EmbeddedServer
from tests.support.project import SHOP, Project


@pytest.mark.long
def test_it_does_not_start_an_embedded_postgres_that_was_stopped(tmp_path):
    project = Project(tmp_path, url=None)
    project.configure(source=SHOP)
    keeper = SiteKeeper(project.config)
    server = EmbeddedServer(keeper.current().settings.home / "postgres")
    try:
        assert server.is_running()
        server.stop()
        project.configure(publish={"k": 7})
        assert keeper.current().settings.publish.k == 7
        assert not server.is_running()
    finally:
        keeper.close()
        server.stop("immediate")
