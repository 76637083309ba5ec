"""This module leads each address to its page, and renders that."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode
from zlib import crc32

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from ease_pipeline.client import NotInstalledError
from ease_pipeline.console import (
    comparison,
    customers,
    earnings,
    experiments,
    overview,
    placements,
    preview,
    products,
    versions,
)
from ease_pipeline.console.look import Look, NotFoundError, Page
from ease_pipeline.console.site import Site, SiteKeeper
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import without_passwords
from ease_pipeline.core.zones import times_shown_in
from ease_pipeline.flows.links import read_links
from ease_pipeline.report import page

FOLDER = Path(__file__).parent / "templates"
STYLE_SHEETS = (page.FOLDER / "style.css", FOLDER / "console.css", FOLDER / "figures.css")
HUES = 8  # The style sheet has this many colours for items without a picture.
PAGES: dict[str, Callable[[Look], Page]] = {
    "/": overview.overview,
    "/search": products.search,
    "/product": products.product,
    "/customer": customers.customer,
    "/placements": placements.placements,
    "/preview": preview.preview,
    "/earnings": earnings.earnings,
    "/experiments": experiments.experiments,
    "/versions": versions.versions,
    "/report": versions.report,
    "/compare": comparison.compare,
}


def link(path: str, **fields: object) -> str:
    """Write a page's address. Empty fields are left out, and a list repeats its key."""
    given = {key: value for key, value in fields.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def hue(item: str) -> int:
    """Choose a colour for an item without a picture, which is the same on every page."""
    return crc32(item.encode()) % HUES


def _render(request: Request, template: str, values: dict[str, object], status: int = HTTPStatus.OK) -> Response:
    found = page.environment(FOLDER, as_html=True).get_template(f"{template}.html.jinja")
    shared = {"path": request.url.path, "link": link, "hue": hue, "schema": "", "settings_fault": ""}
    return HTMLResponse(found.render(shared | values), status)


def _message(request: Request, status: int, title: str, text: str) -> Response:
    return _render(request, "message", {"title": title, "text": without_passwords(text)}, status)


def _page(site: Site, request: Request) -> Response:
    with site.client.reading() as lists:
        if any("\0" in value for _, value in request.query_params.multi_items()):
            raise NotFoundError("No id and no name holds that sign.")
        look = Look(site, lists, request.query_params)
        found = PAGES[request.url.path](look)
    request.state.has_images = site.names.has_images  # The guard lets only such a page load pictures.
    shared = {
        "schema": site.settings.publish.schema_name,
        "settings_fault": without_passwords(site.fault),
        "flows": read_links(site.settings.home),
        "labels": look.naming.labels(found.items),
    }
    return _render(request, found.template, shared | found.values)


def make_app(sites: SiteKeeper) -> Starlette:
    """Make the console's pages, without the guard that must stand before them."""
    style = "".join(path.read_text(encoding="utf-8") for path in STYLE_SHEETS)

    def answer(request: Request) -> Response:
        try:
            site = sites.current()
            with times_shown_in(site.settings.schedule.timezone):
                return _page(site, request)
        except NotInstalledError:
            advice = "Run “ease run”, and load this page again."
            return _message(request, HTTPStatus.OK, "Nothing is published yet", advice)
        except NotFoundError as error:
            return _message(request, HTTPStatus.NOT_FOUND, "Not found", str(error))
        except EaseError as error:
            return _message(request, HTTPStatus.SERVICE_UNAVAILABLE, "This page cannot be shown", str(error))

    def missing(request: Request, _: Exception) -> Response:
        return _message(request, HTTPStatus.NOT_FOUND, "Not found", "The console has no such page.")

    routes = [Route(path, answer) for path in PAGES]
    routes.append(Route("/style.css", lambda _: Response(style, media_type="text/css")))
    return Starlette(routes=routes, exception_handlers={HTTPStatus.NOT_FOUND: missing})
