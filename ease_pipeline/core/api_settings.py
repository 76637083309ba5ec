"""These settings say who may call `ease api`, and what its entries carry."""

import ipaddress
import re
from typing import Annotated

from pydantic import AfterValidator, field_validator

from ease_pipeline.core.roles import Changes
from ease_pipeline.core.setting_types import Count, Section, Text

ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(?:[a-z0-9_.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?")
USUAL_PORTS = {"http": ":80", "https": ":443"}
KEYS_OF_AN_ENTRY = ("rank", "item_id", "score", "source", "because_item_id", "name", "image")


def _origin(text: str) -> str:
    """Spell a site as a browser does in the header Origin."""
    origin = text.lower().removesuffix("/")
    if not ORIGIN.fullmatch(origin):
        raise ValueError('name each site with its scheme and no path, in ASCII, such as "https://www.shop.example"')
    scheme, _, _ = origin.partition(":")
    return origin.removesuffix(USUAL_PORTS.get(scheme, ""))


def _network(text: str) -> str:
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError('give each proxy\'s address or network, such as "127.0.0.1" or "10.0.0.0/8"') from None
    if network.prefixlen == 0:
        raise ValueError("with every address trusted, a caller could choose its own; name only your proxies")
    return str(network)


def _field(name: str) -> str:
    if name in KEYS_OF_AN_ENTRY:
        raise ValueError(
            f"an entry has its own {name}; use catalog.name and catalog.image, or rename it in catalog.query"
        )
    return name


class ApiSettings(Section):
    """`fields` reach readers with the rules. `ease api` reads the others when it starts."""

    origins: Annotated[list[Annotated[str, AfterValidator(_origin)]], Changes.NOTHING] = []
    fields: Annotated[list[Annotated[Text, AfterValidator(_field)]], Changes.NOTHING] = []
    proxies: Annotated[list[Annotated[str, AfterValidator(_network)]], Changes.NOTHING] = []
    calls_per_minute: Annotated[Count, Changes.NOTHING] = 600
    connections: Annotated[Count, Changes.NOTHING] = 8

    @field_validator("origins", "fields", "proxies", mode="before")
    @classmethod
    def _just_one(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given
