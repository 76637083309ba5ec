"""This module leads each address to its page, and renders that."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode
from zlib import crc32

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from ease_pipeline.console import customers, overview, placements, products, versions
from ease_pipeline.console.look import Look, NotFoundError, Page
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import without_passwords
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.flows.links import read_links
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.report import page

FOLDER = Path(__file__).parent / "templates"
HUES = 8
PAGES: dict[str, Callable[[Look], Page]] = {
    "/": overview.overview,
    "/search": products.search,
    "/product": products.product,
    "/customer": customers.customer,
    "/placements": placements.placements,
    "/experiments": placements.experiments,
    "/versions": versions.versions,
    "/report": versions.report,
    "/compare": versions.compare,
}


def link(path: str, **fields: object) -> str:
    given = {key: value for key, value in fields.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def _render(request: Request, template: str, status: int = 200, **values: object) -> Response:
    found = page.environment(True, FOLDER).get_template(f"{template}.html.jinja")
    shared = {"path": request.url.path, "link": link, "hue": lambda text: crc32(text.encode()) % HUES, "schema": ""}
    return HTMLResponse(found.render(shared | values), status)


def _answer(config: Path, request: Request) -> Response:
    """The settings are read for each page, so an edit shows at once."""
    try:
        settings = load_settings(config)
        with inspecting(settings) as (transaction, registry):
            transaction.run("only_read")
            if not registry.is_installed:
                return _render(
                    request,
                    "message",
                    title="Nothing is published yet",
                    text="Run “ease run”, and load this page again.",
                )
            if any("\0" in value for _, value in request.query_params.multi_items()):
                raise NotFoundError("No id and no name holds that sign.")
            look = Look(
                settings, Addresses.from_environment(settings.home).source, transaction, registry, request.query_params
            )
            template, values, items = PAGES[request.url.path](look)
        request.state.has_images = bool(settings.catalog.image)
        shared = {"registry": registry, "schema": registry.schema, "flows": read_links(settings.home)}
        return _render(request, template, 200, **{"labels": look.naming.labels(items)} | shared | values)
    except EaseError as error:
        title, status = ("Not found", 404) if isinstance(error, NotFoundError) else ("This page cannot be shown", 503)
        return _render(request, "message", status, title=title, text=without_passwords(str(error)))


def make_app(config: Path) -> Starlette:
    style = "".join(path.read_text(encoding="utf-8") for path in (page.FOLDER / "style.css", FOLDER / "console.css"))

    def answer(request: Request) -> Response:
        return _answer(config, request)

    def missing(request: Request, _: Exception) -> Response:
        return _render(request, "message", 404, title="Not found", text="The console has no such page.")

    routes = [Route(path, answer) for path in PAGES]
    routes.append(Route("/style.css", lambda _: Response(style, media_type="text/css")))
    return Starlette(routes=routes, exception_handlers={404: missing})
