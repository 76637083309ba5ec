"""This check asks whether lists offer something that is no product, such as postage. It only ever warns."""

import re

import pyarrow.compute as pc

from ease_pipeline.data.ids import Ids
from ease_pipeline.gate.check import Check

NON_PRODUCTS = "non_products"
OFTEN = 0.1  # An item is looked at if it is in this share of the lists.
NEARLY_ALL = 0.95
CHARGE = re.compile(
    r"(?:(?:standard|express|free|next day|dotcom|bank|service|handling|delivery|shipping|amazon) )*"
    r"(?:postage|shipping|carriage|freight|delivery|handling|fees?|charges?|surcharge|discount|coupon|voucher|tax|vat|"
    r"deposit|commission|adjustment|manual|versand|versandkosten|porto|frais de port|gastos de env[ií]o|spedizione)"
    r"(?: (?:and handling|costs?|fees?|charges?))?"
)


def check_products(ids: Ids, shares: dict[str, float], names: dict[str, str]) -> list[Check]:
    """Warn of common items whose names or ids look like charges. `shares` has the share of lists that hold each one."""
    has_digit = pc.match_substring_regex(ids.values.cast("string"), r"\d")
    are_codes = pc.mean(has_digit).as_py() >= NEARLY_ALL

    def is_no_product(item: str) -> bool:
        if item in names:
            return bool(CHARGE.fullmatch(_words(names[item])))
        return bool(CHARGE.fullmatch(_words(item))) or (are_codes and not re.search(r"\d", item))

    found = [
        f"{f'{names[item]} ({item})' if item in names else item} is in {share:.0%} of the lists"
        for item, share in shares.items()
        if share >= OFTEN and is_no_product(item)
    ]
    advice = "Leave such items out with source.where, or with publish.eligible_items."
    detail = f"{', and '.join(found)}, and seems to be no product. {advice}"
    return [Check(NON_PRODUCTS, "warned", None, None, detail)] if found else []


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))
