"""Rendering a report. Every value is escaped for the format that it goes into."""

import re
from functools import cache
from pathlib import Path

import jinja2

from ease_pipeline.core.files import Folder
from ease_pipeline.report import charts
from ease_pipeline.report.content import Report

PAGES_KEPT = 60
FOLDER = Path(__file__).parent


def _as_markdown_text(value: object) -> str:
    """Character references, since Markdown has no escape that every viewer honours inside a table."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*_\[\]<>|&~#!$]|:(?=//)|(?<=www)\.|@(?=[A-Za-z])", lambda match: f"&#{ord(match[0])};", text)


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


def _render(template: str, report: Report, as_html: bool) -> str:
    return (
        _environment(as_html).get_template(template).render(report=report, charts=charts.charts(report), frame=charts)
    )


def markdown(report: Report) -> str:
    return _render("report.md.jinja", report, as_html=False)


def save_page(report: Report, place: str, run: int) -> str:
    """Returns where it is."""
    folder, name = Folder(place), f"run-{run:06}.html"
    folder.write(name, [_render("report.html.jinja", report, as_html=True).encode()])
    pages = sorted(other for other in folder.names() if re.fullmatch(r"run-\d+\.html", other) and other != name)
    folder.remove(pages[: 1 - PAGES_KEPT])
    return f"{place}/{name}"
