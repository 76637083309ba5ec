"""This module finds Postgres's server programs, or installs conda-forge's."""

import asyncio
import logging
import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.user_cache import MACHINE_CACHE, user_cache

log = logging.getLogger(__name__)

SUPPORTED = range(14, 100)  # These are major versions.
INSTALLED_MAJOR = 17
USUAL_PLACES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")
READABLE_BY_ALL = 0o022  # Under this umask, the server's account can run what we install.


def server_account() -> pwd.struct_passwd | None:
    """Give the account under which root runs Postgres, which refuses to run as root. Anybody else gets None."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def run_as_server(command: list[str | Path], keep_open: tuple[int, ...] = ()) -> subprocess.CompletedProcess[str]:
    """Run a program under the server's account, and let it inherit the file descriptors in `keep_open`."""
    account = server_account()
    return subprocess.run(
        command,
        user=account.pw_uid if account else None,
        group=account.pw_gid if account else None,
        extra_groups=[] if account else None,
        env={"PATH": os.defpath, "LC_ALL": "C"},
        cwd="/",
        pass_fds=keep_open,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def _major(folder: Path) -> int | None:
    """Give the major version of the server in a folder of programs, or None if that holds no whole server."""
    try:
        match = re.search(r"\) (\d+)", run_as_server([folder / "postgres", "--version"]).stdout)
    except OSError:
        return None
    return int(match[1]) if match and (folder / "initdb").exists() else None


def _cache() -> Path:
    if server_account():  # Root's home is closed to the server's account.
        return MACHINE_CACHE
    return user_cache()


def _candidates() -> Iterator[Path]:
    """Yield the folders that may hold a server: the one on PATH, the system's, and then those that we installed."""
    if on_path := shutil.which("pg_ctl"):
        yield Path(on_path).resolve().parent
    for pattern in USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    installed = [marker.parent / "bin" for marker in _cache().glob("postgresql-*/complete")]
    yield from sorted(installed, reverse=True)


def install(major: int) -> Path:
    """Install a major version from conda-forge unless that has been done, and give the folder of its programs."""
    import rattler  # Only a machine without Postgres needs it.

    prefix = _cache() / f"postgresql-{major}"

    async def fetch() -> None:
        specs = [f"postgresql={major}"]
        gateway = rattler.Gateway(cache_dir=_cache() / "index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=_cache() / "packages", show_progress=False)

    previous_mask = os.umask(READABLE_BY_ALL)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(_cache() / "install.lock"):
            if not (prefix / "complete").exists():
                log.info("Installing Postgres %d from conda-forge into %s (once).", major, prefix)
                asyncio.run(fetch())
                (prefix / "complete").touch()
    except Exception as error:  # rattler's errors share no base class.
        raise EaseError(
            f"No Postgres {major} server was found, and installing one failed: {error}\n"
            "Install Postgres from your system's packages, or set EASE_DATABASE_URL."
        ) from error
    finally:
        os.umask(previous_mask)
    return prefix / "bin"


def find_programs(major: int | None = None) -> Path:
    """Find the folder of that major version's programs, or of any supported one's."""
    wanted = [major] if major else SUPPORTED
    for folder in _candidates():
        if _major(folder) in wanted:
            return folder
    return install(major or INSTALLED_MAJOR)
