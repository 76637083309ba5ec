"""What another server of the same host gets from a browser that has opened the console."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from tests.support.browser import browsing
from tests.support.console import Served
from tests.support.project import wait_for


@contextmanager
def neighbour():
    """A server on another port. It keeps each request's path and headers, and answers with its `html`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.received.append((self.path, dict(self.headers)))
            if self.path == "/asking":  # It poses as the console, in the hope that the browser answers by itself.
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="ease console"')
            else:
                self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.html.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        server.html = ""
        server.root = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def guarded(html, port=0):
    """One page behind the console's guard. It also yields the addresses for which that page was made."""
    from ease_pipeline.console.guard import Guard
    from ease_pipeline.console.server import Console

    made = []

    def answer(request):
        made.append(request.url.path)
        request.state.has_images = True
        return HTMLResponse(html)

    console = Console.listening(None, "127.0.0.1", port)
    served = Served.at(None, console.address)
    app = Guard(Starlette(routes=[Route("/{any:path}", answer)]), token=console.token, is_loopback=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=([console.listener],))
    thread.start()
    try:
        wait_for(lambda: server.started)
        yield served, made
    finally:
        server.should_exit = True
        thread.join()


def test_nothing_that_another_port_receives_opens_the_console(prefect):
    with neighbour() as other, browsing("http://127.0.0.1:") as page:
        html = f"""<img src="{other.root}/picture"><img src="{other.root}/asking">
                   <a href="/customer?id=42">in</a> <a href="{other.root}/away">out</a>"""
        with guarded(html) as (console, made):
            page.goto(console.address)
            assert page.evaluate("[document.baseURI, document.links[0].href]") == [
                f"{console.root}/",
                f"{console.root}/customer?id=42",
            ]
            page.get_by_role("link", name="in").click()
            page.wait_for_url("**/customer?id=42")
            other.html = f"""<img src="{console.root}/as-picture"><iframe src="{console.root}/as-frame"></iframe>
                             <a href="{console.root}/linked">back</a>"""
            page.get_by_role("link", name="out").click()
            page.wait_for_url("**/away")
            page.get_by_role("link", name="back").click()
            page.wait_for_url("**/linked")

            assert [path for path in made if path != "/favicon.ico"] == ["/", "/customer", "/linked"]
            assert page.context.cookies() == []
            assert {"/picture", "/asking", "/away"} <= {path for path, _ in other.received}
            for path, headers in other.received:
                assert not {"Cookie", "Authorization"} & headers.keys()
                assert console.token not in f"{path} {headers}"
                assert headers["Referer"] == f"{console.root}/" or path == "/favicon.ico"
                replayed = {name: value for name, value in headers.items() if not name.startswith(("Host", "Sec-"))}
                assert httpx.get(console.root, headers=replayed, trust_env=False).status_code == 401

        # After a restart the browser still has the old token, and the new address takes its place.
        with guarded(html, int(console.root.rpartition(":")[2])) as (again, _):
            assert page.goto(again.address).status == 200
            assert page.goto(f"{again.root}/customer").status == 200
