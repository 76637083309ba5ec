"""This module renders a report. Every value is escaped for the format that it goes into."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

import jinja2

from ease_pipeline.core.files import Folder
from ease_pipeline.report import charts
from ease_pipeline.report.content import Report
from ease_pipeline.report.readers import Readers, when

PAGES_KEPT = 60
FOLDER = Path(__file__).parent


def _as_markdown_text(value: object) -> str:
    """Escape a value with character references, since Markdown has no other escape that every viewer honours inside a
    table.
    """
    if hasattr(value, "__html__"):  # This is a macro's text, whose values are escaped already.
        return str(value)
    text = " ".join(str(value).split())
    return re.sub(
        r"[\\`*_\[\]<>|&~#!$]|:(?=//)|(?<=www)\.|@(?=[A-Za-z])",
        lambda match: f"&#{ord(match[0])};",
        text,
    )


@cache
def _environment(as_html: bool) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=as_html,
        finalize=None if as_html else _as_markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _render(template: str, as_html: bool, **values: object) -> str:
    return _environment(as_html).get_template(template).render(frame=charts, when=when, **values)


def markdown(report: Report) -> str:
    return _render("report.md.jinja", as_html=False, report=report)


def live_markdown(readers: Readers) -> str:
    return _render("live.md.jinja", as_html=False, readers=readers)


def save_page(report: Report, place: str, series: Literal["run", "version"], number: int) -> str:
    """Write the page, remove the oldest ones of its series, and return where it is."""
    folder, name = Folder(place), f"{series}-{number:06}.html"
    folder.write(
        name, [_render("report.html.jinja", as_html=True, report=report, charts=charts.charts(report)).encode()]
    )
    pages = sorted(other for other in folder.names() if re.fullmatch(rf"{series}-\d+\.html", other) and other != name)
    folder.remove(pages[: 1 - PAGES_KEPT])
    return f"{place}/{name}"
