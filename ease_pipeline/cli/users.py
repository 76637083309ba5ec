"""These commands are about single users and visitors."""

import re
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from ease_pipeline.jobs.commands.lookups import Request

app = typer.Typer()

SINCE_THE_NIGHT = {"own", "own_interest", "fade", "trending", "next"}  # These are sources of a score's parts.
TAKES_IDS = {"ignore_unknown_options": True}  # An id such as -81 looks like an option.
OPTION = re.compile(r"-[^\d.]")  # A dash before a digit or a point starts a negative number.


def no_flags(given: str | list[str]) -> str | list[str]:
    """Refuse a mistyped option, which a command that takes ids would otherwise take for one."""
    texts = [given] if isinstance(given, str) else given
    for text in texts:
        if OPTION.match(text) and "--" not in sys.argv:
            raise typer.BadParameter(f"there is no option {text}. If that is an id, put -- before it.")
    return given


def _no_flag_if_given(given: str | None) -> str | list[str] | None:
    return given and no_flags(given)


User = Annotated[str | None, typer.Argument(metavar="[USER]", callback=_no_flag_if_given)]
UserAndItem = Annotated[list[str], typer.Argument(metavar="[USER] ITEM", callback=no_flags)]
Visitor = Annotated[
    str | None, typer.Option("--visitor", metavar="ID", help="The browser, for a placement. USER may then be left out.")
]
Length = Annotated[
    int | None, typer.Option("-k", "--k", min=1, max=1_000_000, help="How many items. Default: 10, or the placement's.")
]
Now = Annotated[bool, typer.Option("--now", help="Show the list of recommend_now, which today's events move.")]
KeptVersion = Annotated[int | None, typer.Option("--version", help="A kept version. Default: the live one.")]
Placement = Annotated[str | None, typer.Option("--placement", "-p", help="Show this placement's list.")]
Items = Annotated[
    list[str] | None, typer.Option("--items", "--item", help="An item of the page, or one just seen. May be repeated.")
]
Among = Annotated[list[str] | None, typer.Option("--among", help="An item that the page allows. Repeat it for more.")]
Segment = Annotated[str | None, typer.Option("--segment", help="Take the user to be in this segment.")]


def _label(item: object, name: str | None) -> str | None:
    if item is None:
        return None
    return f"{name} ({item})" if name else str(item)


def _cells(row: dict[str, Any]) -> list[object]:
    return [
        row["rank"],
        _label(row["item_id"], row["item_name"]),
        None if row["score"] is None else f"{row['score']:.4g}",
        row["source"],
        _label(row["because_item_id"], row["because_item_name"]),
    ]


def print_list(rows: list[dict[str, Any]]) -> None:
    """Print the rows that `lookups.user_list` gives."""
    output.table(["rank", "item", "score", "source", "because of"], map(_cells, rows))


def _remarks(found: dict[str, Any], request: "Request") -> list[str]:
    """Give what a reader must know to make sense of a score's parts."""
    remarks = []
    if request.user is not None and not found["knows_user"]:
        remarks.append("The night knew nothing of this user.")
    if found["item_factor"] != 1:
        remarks.append(f"Each history part includes the item's own factor, {found['item_factor']:.3g}.")
    if found["seen"] and found["rule"] not in ("seen", "declined"):
        remarks.append("The user has seen this item.")
    is_nightly = all(part["source"] not in SINCE_THE_NIGHT for part in found["parts"])
    if request.placement is None and not is_nightly:
        remarks.append("This is the list of recommend_now. That of recommend has the night's order and scores.")
    return remarks


def _print_explanation(found: dict[str, Any], request: "Request") -> None:
    """Print what `lookups.explain` gives."""
    from ease_pipeline.report.accounts import origin_in_words, part_in_figures

    subject = _label(found["item_id"], found["item_name"])
    standing = [found["standing"]]
    if found["arm"]:
        standing.append(f"They are in the arm {found['arm']}.")
    if found["score"] is None:
        output.say(f"{subject} in version {found['version']}:", *standing, "This list gives it no score.")
        return
    heading = f"{subject} scores {found['score']:.6g} in version {found['version']}."
    output.say(heading, *standing, *_remarks(found, request), "")
    rows = []
    for part in found["parts"]:
        label = part.get("rule_text") or _label(part["item_id"], part["item_name"])
        origin = origin_in_words(part["source"], label)
        rows.append([part_in_figures(part["part"], decimals=6), origin])
    output.table(["part", "from"], rows)


@app.command(context_settings=TAKES_IDS)
def recommend(
    user: User = None,
    k: Length = None,
    is_now: Now = False,
    placement: Placement = None,
    visitor: Visitor = None,
    items: Items = None,
    among: Among = None,
    segment: Segment = None,
    version: KeptVersion = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show a user's or a visitor's list, as an application gets it."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands.lookups import Request, user_list

    if user is None and visitor is None:
        raise UsageError("Nobody is named.\nGive the id of a user, or that of a visitor with --visitor.")
    request = Request(
        user,
        visitor=visitor,
        version=version,
        placement=placement,
        items=items or (),
        among=among or (),
        segment=segment,
        is_now=is_now,
    )
    settings = load_settings(config)
    rows = user_list(settings, request, k)

    def as_text() -> None:
        print_list(rows)
        if placement or is_now or items:
            return
        rows_now = user_list(settings, replace(request, is_now=True), k)
        if rows_now != rows:
            output.say("", "This is the night's list, as recommend gives it. With --now, today's events move it.")

    output.show(as_json, rows, as_text)


@app.command(context_settings=TAKES_IDS)
def explain(
    ids: UserAndItem,
    k: Length = None,
    placement: Placement = None,
    visitor: Visitor = None,
    items: Items = None,
    among: Among = None,
    segment: Segment = None,
    version: KeptVersion = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Say where an item stands in somebody's list now, or why it is not there, and what its score adds up from."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands import lookups

    *users, item = ids
    if len(users) > 1 or (not users and visitor is None):
        raise UsageError("This takes one user and one item.\nGive USER ITEM, or only ITEM with --visitor.")
    request = lookups.Request(
        users[0] if users else None,
        visitor=visitor,
        version=version,
        placement=placement,
        items=items or (),
        among=among or (),
        segment=segment,
    )
    found = lookups.explain(load_settings(config), request, item, k)
    output.show(as_json, found, lambda: _print_explanation(found, request))
