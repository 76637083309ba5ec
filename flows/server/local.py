"""This module picks the Prefect server to use: the team's, that of a running `ease serve`, or one of our own.

Prefect reads its settings when it is imported, so this module must not import it.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

import httpx
from filelock import FileLock, Timeout
from websockets.exceptions import WebSocketException

from ease_pipeline.core.errors import EaseError, UsageError, storage_errors
from ease_pipeline.flows.server.empty_database import keep_as_template, start_from_template
from ease_pipeline.flows.server.environment import (
    CLIENT_LOGIN,
    DATABASE_FILE,
    LOG_FILE,
    LOGIN_FILE,
    choose_login,
    prefect_folder,
    server_environment,
)

API_VARIABLE = "PREFECT_API_URL"
LOOPBACK = "127.0.0.1"
ANY_FREE_PORT = 0
START_SECONDS = 180
CLIENT_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_CLIENT_MAX_RETRIES": "3",
}


def api_place() -> str:
    """Give the server's URL without any credentials that it holds."""
    parts = urlsplit(os.environ.get(API_VARIABLE, ""))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def ui_place() -> str:
    return os.environ.get("PREFECT_UI_URL") or api_place().rstrip("/").removesuffix("/api")


def prefect_fault(error: BaseException | None) -> BaseException | None:
    """Find the failed call to Prefect that caused an error, if one did."""
    if error is None or isinstance(error, httpx.HTTPError | ConnectionError | WebSocketException):
        return error
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    return next(filter(None, map(prefect_fault, causes)), None)


def keep_prefect_files_in(home: Path) -> None:
    """Give Prefect a folder, for a command that imports it but needs no server. The account may have no home folder."""
    with suppress(OSError):
        os.environ.setdefault("PREFECT_HOME", str(prefect_folder(home)))


def _bypass_proxies(api: str) -> None:
    """Exempt the server from any proxy, which could not reach this machine.

    Prefect's clients, and its runs, go by the environment.
    """
    proxies = getproxies_environment()
    host = urlsplit(api).hostname
    exempt = proxies.pop("no", "")
    if host and proxies and exempt != "*":
        hosts = f"{exempt},{host}" if exempt else host
        os.environ["no_proxy"] = hosts
        os.environ["NO_PROXY"] = hosts


def _point_at(stack: ExitStack, api: str, login: str) -> None:
    """Send Prefect's clients to a server of ours, until the stack is closed."""
    _bypass_proxies(api)
    for name, value in ((API_VARIABLE, api), (CLIENT_LOGIN, login)):
        if name in os.environ:
            stack.callback(os.environ.update, {name: os.environ[name]})
        else:
            stack.callback(os.environ.pop, name, None)
        os.environ[name] = value


def _answers(api: str, timeout: float) -> bool:
    needs_certificates = not api.startswith("http:")  # Loading them takes longer than the call.
    try:
        status = httpx.get(f"{api.rstrip('/')}/health", timeout=timeout, verify=needs_certificates).status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return "CERTIFICATE_VERIFY_FAILED" in str(error)  # It is up, and Prefect's TLS settings decide the rest.
    return status < httpx.codes.INTERNAL_SERVER_ERROR


def _launch(
    stack: ExitStack, folder: Path, host: str, port: int, *, with_ui: bool
) -> tuple[str, subprocess.Popen[bytes]]:
    """Start a server, which ends when the stack is closed. Return the URL of its API, and its process."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}: {error.strerror}.\nChoose another --port, or set {API_VARIABLE}."
        ) from None
    with listener, (folder / LOG_FILE).open("ab") as log:
        reachable_at = LOOPBACK if host == "0.0.0.0" else host
        api = f"http://{reachable_at}:{listener.getsockname()[1]}/api"
        login = choose_login(folder)
        _point_at(stack, api, login)
        arguments = [str(listener.fileno()), "ui" if with_ui else "api", host]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.process", *arguments],
            env=server_environment(folder, login),
            cwd=folder,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C must leave it up long enough to record the interruption.
        )
    stack.enter_context(process)  # On exit, this closes its input and waits for it.
    return api, process


def _await(api: str, process: subprocess.Popen[bytes], folder: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not _answers(api, timeout=2):
        if process.poll() is not None or time.monotonic() > deadline:
            raise EaseError(
                f"The local Prefect server did not start. {folder / LOG_FILE} says why.\n"
                f"{folder} holds only the UI's history, and can be deleted."
            )
        time.sleep(0.1)


def _join_served(stack: ExitStack, folder: Path) -> bool:
    """Use the server of a running `ease serve`, which holds this lock so that a stale address is never used."""
    try:
        with FileLock(folder / "serve.lock", timeout=0):
            return False
    except Timeout:
        with suppress(FileNotFoundError):
            api = (folder / "serve.url").read_text()
            login = (folder / LOGIN_FILE).read_text().strip()
            _point_at(stack, api, login)
            return True
    return False


@contextmanager
def running_server(home: Path) -> Iterator[bool]:
    """Point the environment at the team's server, or at that of `ease serve`, and yield whether it answers."""
    with ExitStack() as stack:
        if not os.environ.get(API_VARIABLE) and (home / "prefect").exists():
            with suppress(OSError):
                _join_served(stack, home / "prefect")
        api = os.environ.get(API_VARIABLE)
        yield bool(api and _answers(api, timeout=2))


def _use_local(stack: ExitStack, folder: Path, ui: tuple[str, int] | None) -> Future[None] | None:
    os.environ["PREFECT_HOME"] = str(folder)
    starting = FileLock(folder / "start.lock", thread_local=False)  # Two first starts would both migrate.
    stack.enter_context(starting)
    if _join_served(stack, folder):
        starting.release()
        return None
    background = stack.enter_context(ThreadPoolExecutor(1))
    is_new = start_from_template(folder / DATABASE_FILE)
    host, port = ui or (LOOPBACK, ANY_FREE_PORT)
    api, process = _launch(stack, folder, host, port, with_ui=ui is not None)
    if ui:
        (folder / "serve.url").write_text(api)
        stack.enter_context(FileLock(folder / "serve.lock"))

    def come_up() -> None:
        """Wait for the server in the background, so that a second command never waits for this one's work."""
        _await(api, process, folder)
        if is_new:
            keep_as_template(folder / DATABASE_FILE)
        starting.release()

    return background.submit(come_up)


@contextmanager
def prefect_server(home: Path, ui: tuple[str, int] | None = None) -> Iterator[Future[None] | None]:
    """Point the environment at a server. For a local one, yield a future that is done when it is up.

    Args:
        home: The store's folder, in which a local server keeps its files.
        ui: The host and the port for a lasting server with a UI. With None, a local server serves one command.
    """
    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if api := os.environ.get(API_VARIABLE):
        if urlsplit(api).hostname in (LOOPBACK, "localhost", "::1"):
            _bypass_proxies(api)
        if not ui and not _answers(api, timeout=15):  # `ease serve` waits for it instead.
            raise EaseError(
                f"No Prefect server answers at {api_place()}.\nStart it, or unset {API_VARIABLE} to use a local one."
            )
        yield None
        return
    with ExitStack() as stack:
        with storage_errors(home / "prefect"):
            starting = _use_local(stack, prefect_folder(home), ui)
        yield starting
