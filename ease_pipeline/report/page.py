"""This module renders a report. Every value is escaped for the format that it goes into."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

import jinja2

from ease_pipeline.core.files import Folder
from ease_pipeline.report import charts
from ease_pipeline.report.advice import naming_flows
from ease_pipeline.report.content import Report
from ease_pipeline.report.readers import Readers, when

PAGES_KEPT = 60
FOLDER = Path(__file__).parent / "templates"


def _as_markdown_text(value: object) -> str:
    """Escape a value with character references, since Markdown has no other escape that every viewer honours inside a
    table.
    """
    if hasattr(value, "__html__"):  # This is a macro's text, whose values are escaped already.
        return str(value)
    text = " ".join(naming_flows(str(value)).split())
    return re.sub(
        r"[\\`*_\[\]<>|&~#!$]|:(?=//)|(?<=www)\.|@(?=[A-Za-z])",
        lambda match: f"&#{ord(match[0])};",
        text,
    )


def share(value: float) -> str:
    """Write a share so that a small one does not look like none."""
    return f"{value:.0%}" if value >= 0.0095 or not value else f"{value:.1%}" if value >= 0.00095 else "under 0.1%"


@cache
def environment(as_html: bool, *folders: Path) -> jinja2.Environment:
    """The templates in `folders` can use the report's."""
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, FOLDER]),
        autoescape=as_html,
        finalize=None if as_html else _as_markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals |= {"frame": charts, "when": when}
    made.filters |= {"share": share, "number": "{:,}".format}
    return made


def _render(template: str, as_html: bool, **values: object) -> str:
    return environment(as_html).get_template(template).render(**values)


def markdown(report: Report) -> str:
    return _render("report.md.jinja", as_html=False, report=report)


def live_markdown(readers: Readers) -> str:
    return _render("live.md.jinja", as_html=False, readers=readers)


def save_page(report: Report, place: str, series: Literal["run", "version"], number: int) -> str:
    """Write the page, remove the oldest ones of its series, and return where it is."""
    folder, name = Folder(place), f"{series}-{number:06}.html"
    folder.write(name, [_render("report.html.jinja", as_html=True, report=report).encode()])
    pages = sorted(other for other in folder.names() if re.fullmatch(rf"{series}-\d+\.html", other) and other != name)
    folder.remove(pages[: 1 - PAGES_KEPT])
    return f"{place}/{name}"
