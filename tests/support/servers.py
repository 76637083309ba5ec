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
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def stopping(process):
    """Ends the process at the end, and checks that it leaves no child behind."""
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
    def __init__(self, port, login=None, is_ours=False):
        self.root, self._is_ours = f"http://127.0.0.1:{port}", is_ours
        self.login, self.auth = login, login and tuple(login.split(":"))
        self._client = httpx.Client(base_url=f"{self.root}/api", timeout=120, auth=self.auth)
        wait_for(lambda: is_listening(port))
        if token := self.get("/csrf-token?client=tests").get("token"):
            self._client.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "tests"})

    def _send(self, method, path, **options):
        """Prefect's own server answers 503 while its SQLite file is busy. The one that we start must not."""
        [answer] = wait_for(
            lambda: (
                [each]
                if (each := self._client.request(method, path, **options)).status_code != 503 or self._is_ours
                else None
            )
        )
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
        def final():
            state = self.get(f"/flow_runs/{run}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and state

        return wait_for(final)


def restore_into(server, original, copy, *options):
    """Through pg_dump, as a staging database is made."""
    dump = subprocess.run([server.programs / "pg_dump", *options, original.url], capture_output=True, check=True)
    load = [server.programs / "psql", "--set", "ON_ERROR_STOP=1", copy.url]
    subprocess.run(load, input=dump.stdout, capture_output=True, check=True)


def cloned(server, folder):
    """A server of its own, on a copy of the same files. Both are left stopped."""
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
    """The server keeps each body in `received`, and answers with its `status`."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *arguments):
            """It would print the path among the command's own lines."""

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    server.received, server.status = [], 200
    return in_a_thread(server)


@contextmanager
def routing_by_user(servers):
    """One host and port, behind which the user's name chooses the Postgres. Yields each name's URL."""

    class Route(BaseRequestHandler):
        def handle(self):
            size = self.request.recv(4, socket.MSG_WAITALL)
            startup = self.request.recv(int.from_bytes(size) - 4, socket.MSG_WAITALL)
            user = startup.partition(b"user\0")[2].partition(b"\0")[0].decode()
            with socket.socket(socket.AF_UNIX) as far, suppress(ConnectionError):
                far.connect(f"{servers[user].socket_folder}/.s.PGSQL.5432")
                far.sendall(size + startup)
                other = {far: self.request, self.request: far}
                while content := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(content)

    router = ThreadingTCPServer(("127.0.0.1", 0), Route)
    router.daemon_threads = True
    with in_a_thread(router):
        yield (
            lambda user: (
                f"postgresql://{user}@127.0.0.1:{router.server_address[1]}/postgres?sslmode=disable&gssencmode=disable"
            )
        )


@contextmanager
def small_disk(folder, size):
    folder.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
