"""A PgBouncer of the test's own, on loopback."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ease_pipeline.postgres.embedded.programs import server_account
from tests.support.project import wait_for
from tests.support.servers import free_port, is_listening, program, stopping

SETTINGS = """
[databases]
shop = host={socket_folder} dbname={database} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""


@contextmanager
def transaction_pooler(server, project):
    """Yield the URL of the project's database behind a pooler, whose clients all share one server process."""
    executable = program("pgbouncer", "/usr/sbin/pgbouncer")
    database = project.value("SELECT current_database()")
    port = free_port()
    account = server_account()
    with tempfile.TemporaryDirectory() as folder:
        if account:
            os.chown(folder, account.pw_uid, account.pw_gid)
        settings = Path(folder) / "pool.ini"
        settings.write_text(SETTINGS.format(socket_folder=server.socket_folder, database=database, port=port))
        with stopping(subprocess.Popen([executable, "-q", settings], user=account.pw_uid if account else None)):
            wait_for(lambda: is_listening(port))
            yield f"postgres://postgres@127.0.0.1:{port}/shop"
