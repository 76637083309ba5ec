"""`ease recommend` and `ease explain` give one user's or visitor's list, and say where an entry's score comes from."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any

import numpy as np

from ease_pipeline.client import Account, Client, Entry, Lists, UserId
from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.reading import read_boosts
from ease_pipeline.publishing.rules import boost_of
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.accounts import account_in_words
from ease_pipeline.scoring.explaining import Explanation, Part, explain_score
from ease_pipeline.scoring.rules import ListRules

DEFAULT_LENGTH = 10
# The night's parts and its stored score are rounded differently, so they may differ by this share.
SAME_SCORE = 1e-4


@dataclass(frozen=True)
class Request:
    """A request names a list: that of `recommend` or `recommend_now` in some version, or that of a placement.

    Attributes:
        user: The user's id, as a person typed it. No other id is checked yet either. None means nobody is logged in.
        visitor: The browser or the device. Only a placement's list knows of one.
        version: A kept version. None means the live one.
        placement: The placement's name. None means the user's own list.
        items: What the placement's page is about, or what the user just did.
        among: The only items that the page allows. Without any, it allows all.
        segment: The segment that the user is taken to be in. None means their own.
        is_now: Whether the user's own list is that of `recommend_now`. With `items` it always is.
    """

    user: str | None
    _: KW_ONLY
    visitor: str | None = None
    version: int | None = None
    placement: str | None = None
    items: Sequence[str] = ()
    among: Sequence[str] = ()
    segment: str | None = None
    is_now: bool = False


def _require_version(request: Request, registry: Registry) -> Version:
    if request.version is None:
        return registry.require_live()
    return registry.require_kept(request.version, of_any_variant=True)


def _check_placement(request: Request, lists: Lists) -> None:
    if request.placement is None:
        if request.visitor is not None:
            raise UsageError("A visitor's lists come from placements.\nName one with --placement.")
        if request.among or request.segment:
            raise UsageError("--among and --segment describe a page.\nName its placement with --placement.")
        return
    known = {placement.name: placement for placement in lists.placements()}
    if request.placement not in known:
        raise UsageError(
            f"There is no placement {request.placement!r}.{suggestion(request.placement, known)}\n"
            "Add it to ease.toml as [placements.NAME], and run `ease rules`."
        )
    if request.version is not None:
        raise UsageError("A placement shows what is live now.\nLeave out --version or --placement.")
    if known[request.placement].needs_among and not request.among:
        raise UsageError(f"The placement {request.placement} orders search results.\nGive the hits with --among.")


def _as_given(text: str | None, type_name: str) -> int | str | None:
    """Give an id the type that it has in the source, so that JSON shows a number as a number."""
    if text is not None and type_name == BIGINT:
        return int(text)
    return text


def _user(lists: Lists, request: Request) -> UserId | None:
    return None if request.user is None else lists.user_id(request.user)


def _visitor(lists: Lists, request: Request) -> str | None:
    return None if request.visitor is None else lists.visitor_id(request.visitor)


def _entries(lists: Lists, request: Request, k: int | None) -> Sequence[Entry]:
    user = _user(lists, request)
    if request.placement is None:
        if request.is_now or request.items:
            return lists.recommend_now(user, recent=lists.item_ids(request.items), k=k, version=request.version)
        return lists.recommend(user, k=k, version=request.version)
    page = lists.page(
        [request.placement],
        user,
        visitor=_visitor(lists, request),
        items=lists.item_ids(request.items),
        among=lists.item_ids(request.among) or None,
        segment=request.segment,
    )
    return page[request.placement][:k]


def user_list(settings: Settings, request: Request, k: int | None) -> list[dict[str, Any]]:
    """Give the list that a request names, with the items' names, as rows for JSON.

    Args:
        k: The most entries to give. None means ten, or all of a placement's.
    """
    addresses = Addresses.from_environment(settings.home)
    with Client(addresses.ours, settings.publish.schema_name) as client, client.reading() as lists:
        published = lists.published
        if request.version is not None or published.live_number is None:
            # Only the registry can say why a version cannot be read. The live list does without it.
            _require_version(request, Registry.read(lists.transaction, client.database))
        _check_placement(request, lists)
        entries = _entries(lists, request, k)
    items: list[str] = [entry.item_id for entry in entries]
    reasons = [entry.because_item_id for entry in entries if entry.because_item_id is not None]
    names = item_names(addresses.source, settings, [*items, *reasons], published)

    def as_row(entry: Entry) -> dict[str, Any]:
        reason = entry.because_item_id
        return asdict(entry) | {
            "item_id": _as_given(entry.item_id, published.item_type),
            "because_item_id": _as_given(reason, published.item_type),
            "item_name": names.get(entry.item_id),
            "because_item_name": None if reason is None else names.get(reason),
        }

    return [as_row(entry) for entry in entries]


def _rules_for(data: Dataset, row: int, k: int, left_out: list[dict[str, Any]], comparison: Comparison) -> ListRules:
    """Rebuild as much of the rules that a list was ranked under as decides which new items got into it.

    Args:
        row: The user's row of R.
        left_out: The rows of the query `left_out_of`.
        comparison: It says which spellings of an item's id are equal.
    """
    items = Ids.of(data.items.type_name, [found["item_id"] for found in left_out])
    columns = data.offered.positions(comparison.respelled(items, data.offered))
    is_for_all = np.array([found["is_for_all"] for found in left_out], bool)
    size = len(data.offered)
    banned = columns[~is_for_all & (columns >= 0)]
    blocked = from_entries(np.full(len(banned), row), banned, None, (len(data.users), size))
    is_eligible = np.isin(np.arange(size), columns[is_for_all], invert=True)
    return ListRules(k=min(k, size), blocked=blocked, eligible=is_eligible)


def _with_boost(explanation: Explanation, boosts: list[Ids] | None, item: Ids) -> Explanation:
    """Add the part that the catalogue's boost gives an item, of which the stored scorer knows nothing."""
    boost = float(boost_of(boosts, item)[0]) if boosts else 1
    if boost == 1:
        return explanation
    added = Part("boost", None, (boost - 1) * explanation.score)
    return replace(explanation, parts=[*explanation.parts, added])


def _as_fields(part: Part, data: Dataset) -> dict[str, Any]:
    """Give one of the night's parts the fields that a request's have."""
    origin = None if part.item is None else str(data.offered.values[part.item].as_py())
    return {"source": part.source, "item_id": origin, "part": part.value}


def _split_night(parts: list[dict[str, Any]], night: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    """Put the night's own parts in place of the one that a request has for them, and say what they differ by.

    Args:
        parts: The request's parts.
        night: The parts by the version's scorer, or None if that does not know the user or the item.
    """
    stored = next((part for part in parts if part["source"] == "night"), None)
    if stored is None:
        return parts
    others = [part for part in parts if part is not stored]
    size = sum(abs(part["part"] or 0) for part in [*parts, *(night or [])])
    difference = 0.0 if stored["part"] is None else stored["part"] - sum(part["part"] for part in night or [])
    if abs(difference) > SAME_SCORE * size:
        others.insert(0, {"source": "night" if night is None else "estimate", "item_id": None, "part": difference})
    return [*(night or []), *others]


def _with_placement_boost(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Work out what the placement's boost adds, now that the night's share is known."""
    score = sum(part["part"] for part in parts if part.get("factor") is None)
    return [part if part.get("factor") is None else part | {"part": (part["factor"] - 1) * score} for part in parts]


def _account(lists: Lists, request: Request, item: str, version: int, k: int | None) -> Account:
    return lists.account(
        _user(lists, request),
        lists.item_id(item),
        placement=request.placement,
        visitor=_visitor(lists, request),
        items=lists.item_ids(request.items),
        among=lists.item_ids(request.among) or None,
        segment=request.segment,
        version=version,
        k=k or DEFAULT_LENGTH,
    )


def explain(settings: Settings, request: Request, item: str, k: int | None = None) -> dict[str, Any]:
    """Give an item's rank or the rule that keeps it out, and split the score that the request gives it now.

    Args:
        request: Without a placement, it names the list of `recommend_now`.
        item: The item's id, as a person typed it.
        k: The length of that list. None means ten.

    Returns:
        The answer for JSON. Its `score` is None if the list gives the item none.
    """
    addresses = Addresses.from_environment(settings.home)
    with Client(addresses.ours, settings.publish.schema_name) as client, client.reading() as lists:
        # The registry leads to the version's artifact, and keeps erased users out of what is read from that.
        registry = Registry.read(lists.transaction, client.database)
        chosen = _require_version(request, registry)
        _check_placement(request, lists)
        user_id = _user(lists, request)
        item_id = lists.item_id(item)
        account = _account(lists, request, item, chosen.version, k)
        standing = account.standing
        # A placement may show a variant's version in place of the live one.
        version = registry.require_kept(standing.version, of_any_variant=True)
        boosts = read_boosts(lists.transaction, version.version, registry.item_type)
        left_out = lists.transaction.rows("left_out_of", version=version.version, user=user_id)
        # The stock, a rule or today's events may name an item that the version does not know.
        has_number = bool(lists.transaction.rows("item_facts", item=item_id))

    scorer = ArtifactStore(settings, registry).read_scorer(version)
    data = scorer.data
    comparisons = Comparisons.from_templates(addresses.source, registry.comparisons)
    stored_item = comparisons.item.respelled(Ids.of(registry.item_type, [item_id]), data.offered)
    row = -1
    if user_id is not None:
        stored_user = comparisons.user.respelled(Ids.of(registry.user_type, [user_id]), data.users)
        row = int(data.users.positions(stored_user)[0])
    column = int(data.offered.positions(stored_item)[0])
    is_known = row >= 0 and column >= 0

    night = None
    item_factor = 1.0
    if is_known and any(part.source == "night" for part in account.parts):
        rules = _rules_for(data, row, version.settings["publish"]["k"], left_out, comparisons.item)
        explanation = _with_boost(explain_score(scorer.under(rules), row, column, rules), boosts, stored_item)
        night = [_as_fields(part, data) for part in explanation.parts]
        item_factor = explanation.scale
    parts = _split_night([asdict(part) for part in account.parts], night)
    parts = _with_placement_boost(parts) if any(part.get("factor") is None for part in parts) else []

    is_unheard_of = not has_number and standing.rule == "unknown"
    if request.placement is None and (is_unheard_of or (row < 0 and request.version is not None)):
        missing = f"item {item!r}" if is_unheard_of else f"user {request.user!r}"
        raise UsageError(
            f"Version {version.version} does not know the {missing}.\nUnless it is new, check the id's spelling."
        )

    [subject] = stored_item.texts()
    origins = [part["item_id"] for part in parts]
    mentioned = [text for text in (*origins, subject, standing.other) if text is not None]
    names = item_names(addresses.source, settings, mentioned, registry)

    def name_of(text: str | None) -> str | None:
        return None if text is None else names.get(text)

    return {
        "version": version.version,
        "item_id": _as_given(subject, registry.item_type),
        "item_name": name_of(subject),
        "rank": standing.rank,
        "rule": standing.rule,
        "rule_text": standing.rule_text,
        "source": standing.source,
        "arm": standing.arm,
        "standing": account_in_words(account, name_of(standing.other)),
        "score": sum(part["part"] for part in parts) if parts or night is not None else None,
        "night_score": None if night is None else sum(part["part"] for part in night),
        "item_factor": item_factor,
        "knows_user": row >= 0,
        "seen": account.taken_at is not None or (is_known and column in data.seen[[row]].indices),
        "parts": [
            {
                "source": part["source"],
                "item_id": _as_given(part["item_id"], registry.item_type),
                "item_name": name_of(part["item_id"]),
                "part": part["part"],
            }
            | {key: part[key] for key in ("factor", "rule_text") if part.get(key) is not None}
            for part in parts
        ],
    }
