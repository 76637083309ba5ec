"""These two notices are reported with the gate's checks, but they only ever warn."""

import re
from collections import Counter

import pyarrow.compute as pc

from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.gate.check import Check
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.reading import DEPTH
from ease_pipeline.registry.installation import Installation

SAMPLED_USERS = 250
OFTEN = 0.1  # An item is looked at if it is in this share of the lists.
NEARLY_ALL = 0.95
CHARGE = re.compile(
    r"(?:(?:standard|express|free|next day|dotcom|bank|service|handling|delivery|shipping|amazon) )*"
    r"(?:postage|shipping|carriage|freight|delivery|handling|fees?|charges?|surcharge|discount|coupon|voucher|tax|vat|"
    r"deposit|commission|adjustment|manual|versand|versandkosten|porto|frais de port|gastos de env[ií]o|spedizione)"
    r"(?: (?:and handling|costs?|fees?|charges?))?"
)


def check_products(installation: Installation, version: int, data: Dataset) -> list[Check]:
    """Warn of items in many of a version's lists whose names or ids look like charges, such as postage."""
    with installation.database.transaction() as transaction:
        lists = transaction.rows("sampled_lists", version=version, users=SAMPLED_USERS, depth=DEPTH)
    counts = Counter(item for row in lists for item in row["item_ids"])
    ids = [item for item, count in counts.most_common() if count >= OFTEN * len(lists)]
    names = item_names(installation.addresses.source, installation.settings, ids, installation.registry)
    are_codes = pc.mean(pc.match_substring_regex(data.offered.values.cast("string"), r"\d")).as_py() >= NEARLY_ALL
    found = [
        f"{f'{names[item]} ({item})' if item in names else item} is in {counts[item] / len(lists):.0%} of the lists"
        for item in ids
        if CHARGE.fullmatch(" ".join(re.findall(r"[^\W_]+", names.get(item, item).lower())))
        or (are_codes and item not in names and not re.search(r"\d", item))
    ]
    advice = "Leave such items out with source.where, or with publish.eligible_items."
    detail = f"{', and '.join(found)}, and seems to be no product. {advice}"
    return [Check("non_products", "warned", None, None, detail)] if found else []


def check_freshness(clock: float, now: float, gate: GateSettings) -> Check:
    age, limit = max(now - clock, 0.0), parse_duration(gate.stale_after)
    finding = f"The newest row is {format_duration(age)} old."
    if age <= limit:
        return Check("fresh_source", "passed", age, limit, finding)
    return Check("fresh_source", "warned", age, limit, f"{finding} The source looks stale: is it still being loaded?")
