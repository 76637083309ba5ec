"""Servers that tests start for themselves, all on loopback."""

import json
import select
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx
import psutil
import pytest

from ease_pipeline.postgres.embedded.server import EmbeddedServer
from tests.support.project import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(*names):
    """The path of the first of these programs that is installed. The test is skipped if none is."""
    for name in names:
        if path := shutil.which(name):
            return path
    return pytest.skip(f"{names[0]} is not installed")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def stopping(process):
    """Ends the process when the block is left, and checks that it leaves no child behind."""
    try:
        yield process
    finally:
        children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.terminate()
        try:
            process.wait(60)
            psutil.wait_procs(children, 10)
            assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
        finally:
            process.kill()


class PrefectApi:
    """A client of the Prefect server on that port, which waits until the server listens.

    Args:
        login: The user and the password, as "user:password".
        is_ours: Whether `ease serve` started the server.
    """

    def __init__(self, port, login=None, *, is_ours=False):
        self.root = f"http://127.0.0.1:{port}"
        self.login = login
        self.auth = tuple(login.split(":")) if login else None
        self._is_ours = is_ours
        self._client = httpx.Client(base_url=f"{self.root}/api", timeout=120, auth=self.auth)
        wait_for(lambda: is_listening(port))
        if token := self.get("/csrf-token?client=tests").get("token"):
            self._client.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "tests"})

    def _send(self, method, path, **options):
        """Prefect's own server answers 503 while its SQLite file is busy. The one that we start must not."""

        def attempt():
            answer = self._client.request(method, path, **options)
            may_retry = answer.status_code == 503 and not self._is_ours
            return None if may_retry else answer

        answer = wait_for(attempt)
        assert not answer.is_server_error
        return answer

    def get(self, path):
        return self._send("GET", path).json()

    def post(self, path, **body):
        return self._send("POST", path, json=body).raise_for_status().json()

    def deployment(self, flow):
        return wait_for(lambda: self.get(f"/deployments/name/{flow}/ease").get("id"))

    def submit(self, flow, **body):
        return self.post(f"/deployments/{self.deployment(flow)}/create_flow_run", **body)["id"]

    def ending(self, run):
        """Waits until the flow run has ended, and returns its last state."""

        def final():
            state = self.get(f"/flow_runs/{run}")["state"]
            return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED") else None

        return wait_for(final)


def restore_into(server, original, copy, *options):
    """Copies one project's database into another's, as a staging database is made. `options` go to pg_dump."""
    dump = subprocess.run([server.programs / "pg_dump", *options, original.url], capture_output=True, check=True)
    load = [server.programs / "psql", "--set", "ON_ERROR_STOP=1", copy.url]
    subprocess.run(load, input=dump.stdout, capture_output=True, check=True)


def cloned(server, folder):
    """A second server in that folder, with a copy of the first one's files. Both are left stopped."""
    server.stop()
    clone = EmbeddedServer(folder)
    subprocess.run(["cp", "-a", server.folder, clone.folder], check=True)
    return clone


@contextmanager
def in_a_thread(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def receiving_webhooks():
    """A context that runs a server, which keeps each body in `received` and answers with its `status`."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *arguments):
            """Logs nothing, since the secret path would appear among the lines that the command prints."""

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    server.received = []
    server.status = 200
    return in_a_thread(server)


def _relay(first, second):
    """Passes on what either socket receives to the other, until one is closed."""
    other = {first: second, second: first}
    while True:
        readable, _, _ = select.select(other, [], [])
        content = readable[0].recv(1 << 16)
        if not content:
            return
        other[readable[0]].sendall(content)


@contextmanager
def routing_by_user(servers):
    """One host and port, behind which the user's name chooses the Postgres. Yields a function from a name to its URL.

    `servers` has each name's server, and may be changed meanwhile.
    """

    class Route(BaseRequestHandler):
        def handle(self):
            # A client's first message has its length in four bytes, and then names and values that end with a zero.
            size = self.request.recv(4, socket.MSG_WAITALL)
            startup = self.request.recv(int.from_bytes(size) - 4, socket.MSG_WAITALL)
            after_name = startup.partition(b"user\0")[2]
            user = after_name.partition(b"\0")[0].decode()
            with socket.socket(socket.AF_UNIX) as far, suppress(ConnectionError):
                far.connect(f"{servers[user].socket_folder}/.s.PGSQL.5432")
                far.sendall(size + startup)
                _relay(far, self.request)

    router = ThreadingTCPServer(("127.0.0.1", 0), Route)
    router.daemon_threads = True

    def url_of(user):
        return f"postgresql://{user}@127.0.0.1:{router.server_address[1]}/postgres?sslmode=disable&gssencmode=disable"

    with in_a_thread(router):
        yield url_of


@contextmanager
def small_disk(folder, size):
    """Mounts a disk in memory on the folder. `size` is as tmpfs takes it, such as "8m"."""
    folder.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
