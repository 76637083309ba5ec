"""The storefront stands for a shop's own site. It knows only its products, and gets every list through ease.js."""

from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from psycopg.rows import dict_row
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.address import DATABASE_VARIABLE, Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

PLACEMENTS = {"home", "viewed", "together", "product", "cart", "new"}
CART_COOKIE = "demo_cart"
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True, undefined=StrictUndefined
)


@dataclass(frozen=True)
class Storefront:
    """This serves a home page, products' pages and a cart.

    Attributes:
        products: Each product's row, by its id as text.
        api: The API's address.
        console: The console's address, without its password.
    """

    products: dict[str, dict[str, Any]]
    api: str
    console: str

    @classmethod
    def of(cls, url: str, settings: Settings, *, api: str, console: str) -> Self:
        """Read the products from the demo's database, which has that URL."""
        if not (PLACEMENTS.issubset(settings.placements) and "click" in settings.events):
            raise UsageError("This demo's settings lack what the storefront shows.\nChoose a new --folder.")
        address = Address.parse(url, DATABASE_VARIABLE)
        with database_errors(address), closing(connect(address)) as connection:
            rows = connection.cursor(row_factory=dict_row).execute(query("demo_products")).fetchall()
        return cls({str(row["id"]): row for row in rows}, api, console)

    def _cart(self, request: Request) -> list[str]:
        return [item for item in request.cookies.get(CART_COOKIE, "").split(".") if item in self.products]

    def _named_item(self, request: Request) -> str:
        item: str = request.path_params["item"]
        if item not in self.products:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return item

    def _page(self, request: Request, name: str, **values: object) -> Response:
        cart = [self.products[item] for item in self._cart(request)]
        page = TEMPLATES.get_template(f"{name}.html.jinja").render(
            api=self.api, console=self.console, cart=cart, **values
        )
        return HTMLResponse(page)

    def _home(self, request: Request) -> Response:
        products = list(self.products.values())
        tents = [product for product in products if product["name"].endswith(" tent")]
        return self._page(request, "home", products=products, tents=tents)

    def _product(self, request: Request) -> Response:
        return self._page(request, "product", product=self.products[self._named_item(request)])

    def _change_cart(self, request: Request) -> Response:
        item = self._named_item(request)
        items = [other for other in self._cart(request) if other != item]
        if "remove" not in request.query_params:
            items.append(item)
        response = RedirectResponse("/cart", HTTPStatus.SEE_OTHER)
        response.set_cookie(CART_COOKIE, ".".join(items))
        return response

    def app(self) -> Starlette:
        routes = [
            Route("/", self._home),
            Route("/products/{item}", self._product),
            Route("/cart", lambda request: self._page(request, "cart")),
            Route("/cart/{item}", self._change_cart, methods=["POST"]),
        ]
        return Starlette(routes=routes)
