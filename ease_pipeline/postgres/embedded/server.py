"""The embedded Postgres is for people who name none. It keeps running, since applications read from it.

It has no TCP port. Its socket is in a folder that only its owner can enter, and that is its authentication.
"""

import os
import secrets
import shutil
import stat
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import xxhash
from filelock import FileLock

from ease_pipeline.core.errors import EaseError, storage_errors
from ease_pipeline.core.private import make_private
from ease_pipeline.postgres.embedded.programs import find_programs, run_as_server, server_account

PORT = 5432  # The port only names the socket file.
CONFIGURATION = "\nlisten_addresses = ''\nmax_wal_size = 4GB\ninclude 'socket.conf'\n"
OWNER_ONLY = 0o700
READABLE_BY_ALL = 0o644
LOG_LINES_SHOWN = 3


def _private_folder(path: Path) -> None:
    """Make sure of a folder that only the server's account can enter."""
    account = server_account()
    with suppress(FileExistsError):
        path.mkdir(mode=OWNER_ONLY)
        if account:
            os.chown(path, account.pw_uid, account.pw_gid)
    status = path.lstat()
    owner = account.pw_uid if account else os.geteuid()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != owner:
        raise EaseError(f"{path} belongs to another account.\nRun as that account, or choose another store.path.")
    path.chmod(OWNER_ONLY)


class EmbeddedServer:
    """This is the server in one folder, whether it exists yet or not.

    Args:
        major: The major version of Postgres with which to create it. None means any that is supported.
    """

    def __init__(self, folder: Path, major: int | None = None) -> None:
        self.folder = folder.absolute()
        self.data = self.folder / "data"
        self._major = major

    @property
    def socket_folder(self) -> Path:
        """Name a folder outside the store, as a socket's path has only about 100 bytes.

        A copied or remade store gets another.
        """
        seed = bytes(self.folder.resolve()) + (self.data / "socket.seed").read_bytes()
        return Path("/tmp") / f"ease-{xxhash.xxh64_hexdigest(seed)}"

    @property
    def url(self) -> str:
        return f"postgresql://postgres@/postgres?host={quote(str(self.socket_folder))}&port={PORT}"

    @property
    def programs(self) -> Path:
        version = self.data / "PG_VERSION"
        return find_programs(int(version.read_text()) if version.exists() else self._major)

    def is_running(self) -> bool:
        try:
            process, _data, _started, _port, sockets, *_ = (self.data / "postmaster.pid").read_text().splitlines()
            server = psutil.Process(int(process))
            is_alive = server.name() in ("postgres", "postmaster") and server.status() != psutil.STATUS_ZOMBIE
        except (OSError, ValueError, psutil.Error):
            return False
        # A copy of the folder names the original's process, but has a socket of its own.
        return is_alive and sockets == str(self.socket_folder)

    def _run(self, program: str, data: Path, *arguments: str) -> None:
        """Run one of the server's programs. `{data}` in an argument stands for the data folder."""
        descriptor = os.open(data, os.O_RDONLY)
        try:
            # The server's account may be unable to walk to the folder (under /root, say), but can use a descriptor.
            by_descriptor = server_account() and Path("/proc/self/fd").exists()
            path = f"/proc/self/fd/{descriptor}" if by_descriptor else str(data)
            filled = [argument.replace("{data}", path) for argument in arguments]
            result = run_as_server([self.programs / program, "--pgdata", path, *filled], keep_open=(descriptor,))
        finally:
            os.close(descriptor)
        if result.returncode:
            raise EaseError(self._failure(program, result))

    def _failure(self, program: str, result: subprocess.CompletedProcess[str]) -> str:
        log = self.data / "server.log"
        complaints = log.read_text(errors="replace") if log.exists() else result.stderr
        lines = complaints.strip().splitlines()[-LOG_LINES_SHOWN:]
        return "\n".join([f"{program} failed in {self.folder}:", *lines, "Mend that, or set EASE_DATABASE_URL."])

    def _create(self) -> None:
        """Create the data folder under another name first, so that an interrupted start leaves no half of one."""
        draft = self.folder / "data.partial"
        shutil.rmtree(draft, ignore_errors=True)
        _private_folder(draft)
        self._run(
            "initdb", draft, "--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256", "-E", "UTF8"
        )
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(CONFIGURATION)
        self._write(draft / "socket.seed", secrets.token_hex(16))
        draft.rename(self.data)

    def _write(self, path: Path, text: str) -> None:
        path.write_text(text)
        path.chmod(READABLE_BY_ALL)  # The server's account must read it, whatever our umask is.

    def start(self) -> str:
        """Start the server unless it is running, and return its URL."""
        with storage_errors(self.folder):
            make_private(self.folder)
            with FileLock(self.folder / "start.lock"):
                if not self.data.exists():
                    self._create()
                if not self.is_running():
                    _private_folder(self.data)
                    _private_folder(self.socket_folder)
                    self._write(self.data / "socket.conf", f"unix_socket_directories = '{self.socket_folder}'\n")
                    self._run("pg_ctl", self.data, "start", "--wait", "--timeout=600", "--log={data}/server.log")
            return self.url

    def stop(self, mode: str = "fast") -> bool:
        """Stop the server in one of pg_ctl's modes, and return whether it was running."""
        if not self.is_running():
            return False
        self._run("pg_ctl", self.data, "stop", "--wait", f"--mode={mode}")
        shutil.rmtree(self.socket_folder, ignore_errors=True)
        return True
