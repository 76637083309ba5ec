"""These commands are about single users and visitors."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from ease_pipeline.jobs.commands.lookups import Request

app = typer.Typer()

ORIGINS = {
    "follows": "it often follows {}",
    "words": "it has the words of {}",
    "new": "it is new, and has the words of {}",
    "again": "the user has had it before",
    "interest": "{}, which the user has viewed or saved",
    "viewed": "the user has viewed or saved it",
    "viewed_together": "the same people view {}",
}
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
KeptVersion = Annotated[int | None, typer.Option("--version", help="A kept version. Default: the live one.")]
Placement = Annotated[str | None, typer.Option("--placement", "-p", help="Show this placement's list.")]
Items = Annotated[list[str] | None, typer.Option("--items", "--item", help="An item of the page. Repeat it for more.")]
Among = Annotated[list[str] | None, typer.Option("--among", help="An item that the page allows. Repeat it for more.")]
Segment = Annotated[str | None, typer.Option("--segment", help="Take the user to be in this segment.")]


def _label(item: object, name: str | None) -> str | None:
    if item is None:
        return None
    return f"{name} ({item})" if name else str(item)


def _origin(part: dict[str, Any]) -> str:
    """Say where a part of a score comes from."""
    label = _label(part["item_id"], part["item_name"])
    if label is None:
        return f"its {part['source']}"
    return ORIGINS.get(part["source"], "{}").format(label)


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


def _why_no_parts(found: dict[str, Any], request: "Request") -> str:
    if "popular" in (found["source"], found["arm"]):
        return "No personal score plays a part in that."
    if request.user is None:
        return "A visitor's score is not split into parts. `ease recommend` gives it, with its main reason."
    return "The version has no score of it for this user."


def _print_explanation(found: dict[str, Any], request: "Request") -> None:
    """Print what `lookups.explain` gives."""
    subject = _label(found["item_id"], found["item_name"])
    standing = [found["standing"]]
    if found["arm"]:
        standing.append(f"They are in the arm {found['arm']}.")
    if found["score"] is None:
        output.say(f"{subject} in version {found['version']}:", *standing, _why_no_parts(found, request))
        return
    lines = [f"{subject} scores {found['score']:.6g} in version {found['version']}.", *standing]
    if found["item_factor"] != 1:
        lines.append(f"Each history part includes the item's own factor, {found['item_factor']:.3g}.")
    if found["seen"] and found["rule"] != "seen":
        lines.append("The user has seen this item.")
    if request.items:
        lines.append("The score is that of the user's own list, without the page's items.")
    if request.visitor:
        lines.append("The score leaves out whatever the browser adds to the user's own events.")
    output.say(*lines, "")
    output.table(["part", "from"], ([f"{part['part']:+.6f}", _origin(part)] for part in found["parts"]))


@app.command(context_settings=TAKES_IDS)
def recommend(
    user: User = None,
    k: Annotated[
        int | None,
        typer.Option("-k", "--k", min=1, max=1_000_000, help="How many items. Default: 10, or the placement's."),
    ] = None,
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
    )
    rows = user_list(load_settings(config), request, k)
    output.show(as_json, rows, lambda: print_list(rows))


@app.command(context_settings=TAKES_IDS)
def explain(
    ids: UserAndItem,
    placement: Placement = None,
    visitor: Visitor = None,
    items: Items = None,
    among: Among = None,
    segment: Segment = None,
    version: KeptVersion = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Say where an item stands in somebody's list, or why it is not there, and what its score adds up from."""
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
    found = lookups.explain(load_settings(config), request, item)
    output.show(as_json, found, lambda: _print_explanation(found, request))
