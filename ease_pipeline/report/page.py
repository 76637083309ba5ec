"""This module renders a report. Every value is escaped for the format that it goes into."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

import jinja2

from ease_pipeline.core.durations import with_shown_times
from ease_pipeline.core.files import Folder
from ease_pipeline.core.zones import shown_zone
from ease_pipeline.report import charts
from ease_pipeline.report.advice import naming_flows
from ease_pipeline.report.content import Report
from ease_pipeline.report.readers import Readers, when

PAGES_KEPT = 60
FOLDER = Path(__file__).parent / "templates"
# These are Markdown's own signs, and those that make a viewer turn a text into a link or a mention.
SPECIAL_IN_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#!$]|:(?=//)|(?<=www)\.|@(?=[A-Za-z])")
ROUNDS_TO_A_PERCENT = 0.0095
ROUNDS_TO_A_TENTH = 0.00095


def _as_markdown_text(value: object) -> str:
    """Escape a value with character references, which are the only escape that every viewer honours in a table."""
    if hasattr(value, "__html__"):  # This is a macro's text, whose values are escaped already.
        return str(value)
    one_line = " ".join(naming_flows(str(value)).split())
    return SPECIAL_IN_MARKDOWN.sub(lambda sign: f"&#{ord(sign[0])};", one_line)


def share(value: float) -> str:
    """Write a share so that a small one does not look like none."""
    if value == 0 or value >= ROUNDS_TO_A_PERCENT:
        return f"{value:.0%}"
    if value >= ROUNDS_TO_A_TENTH:
        return f"{value:.1%}"
    return "under 0.1%"


@cache
def environment(*folders: Path, as_html: bool) -> jinja2.Environment:
    """Give the environment in which templates are rendered.

    Args:
        folders: Further folders of templates, which can use the report's.
        as_html: Whether values are escaped for HTML. Otherwise they are escaped for Markdown.
    """
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, FOLDER]),
        autoescape=as_html,
        finalize=None if as_html else _as_markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals |= {"frame": charts, "when": when, "shown_zone": shown_zone}
    made.filters |= {"share": share, "number": "{:,}".format, "with_shown_times": with_shown_times}
    return made


def _render(template: str, *, as_html: bool, **values: object) -> str:
    return environment(as_html=as_html).get_template(template).render(**values)


def markdown(report: Report) -> str:
    """Render a report for the Prefect UI."""
    return _render("report.md.jinja", as_html=False, report=report)


def live_markdown(readers: Readers) -> str:
    """Render the account of what is live for the Prefect UI."""
    return _render("live.md.jinja", as_html=False, readers=readers)


def save_page(report: Report, place: str, series: Literal["run", "version"], number: int) -> str:
    """Write the page, remove the oldest ones of its series, and return where it is.

    Args:
        place: The path or the URL of the folder of reports.
        series: Whether the page is named after a run or a version.
        number: The number of that run or version.
    """
    folder = Folder(place)
    name = f"{series}-{number:06}.html"
    html = _render("report.html.jinja", as_html=True, report=report)
    folder.write(name, [html.encode()])
    in_series = re.compile(rf"{series}-\d+\.html")
    others = sorted(other for other in folder.names() if in_series.fullmatch(other) and other != name)
    others_kept = PAGES_KEPT - 1
    folder.remove(others[:-others_kept])
    return f"{place}/{name}"
