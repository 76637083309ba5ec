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

SUPPORTED = range(14, 100)
INSTALLED_MAJOR = 17
USUAL_PLACES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


def server_account() -> pwd.struct_passwd | None:
    """Postgres refuses to run as root, so root runs it as someone else."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def run_as_server(command: list[str | Path], keep_open: tuple[int, ...] = ()) -> subprocess.CompletedProcess[str]:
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
    if on_path := shutil.which("pg_ctl"):
        yield Path(on_path).resolve().parent
    for pattern in USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    yield from sorted((marker.parent / "bin" for marker in _cache().glob("postgresql-*/complete")), reverse=True)


def install(major: int) -> Path:
    import rattler  # Only a machine without Postgres needs it.

    prefix = _cache() / f"postgresql-{major}"

    async def fetch() -> None:
        specs = [f"postgresql={major}"]
        gateway = rattler.Gateway(cache_dir=_cache() / "index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=_cache() / "packages", show_progress=False)

    previous_mask = os.umask(0o022)  # The server's account must be able to run the programs.
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(_cache() / "install.lock"):
            if not (prefix / "complete").exists():
                log.info("Installing Postgres %d from conda-forge into %s (once).", major, prefix)
                asyncio.run(fetch())
                (prefix / "complete").touch()
    except Exception as error:  # rattler's errors share no base class
        raise EaseError(
            f"No Postgres {major} server was found, and installing one failed: {error}\n"
            "Install Postgres from your system's packages, or set EASE_DATABASE_URL."
        ) from error
    finally:
        os.umask(previous_mask)
    return prefix / "bin"


def find_programs(major: int | None = None) -> Path:
    """Find the folder of that major version's programs, or of any supported one's."""
    for folder in _candidates():
        if _major(folder) in ([major] if major else SUPPORTED):
            return folder
    return install(major or INSTALLED_MAJOR)
