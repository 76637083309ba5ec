"""This module names what replaces a key that an earlier release took, for the error that such a key now causes."""

# Each of these keys under [gate] set one check's entry of gate.limits.
CHECK_OF_REMOVED_KEY = {
    "max_past_change": "past_rows",
    "max_id_loss": "pair_ids",
    "max_shrink": "row_count",
    "max_lookalikes": "lookalike_users",
    "max_metric_drop": "metric_drop",
    "max_list_loss": "list_length",
    "max_churn": "list_churn",
    "max_concentration_rise": "list_concentration",
    "max_rule_effect": "rule_effect",
}


def replacement_advice(place: tuple[str, ...], value: object) -> str | None:
    """Say what to write in place of a removed key, or return None if it is no such key.

    Args:
        place: The section and the key, such as ("gate", "max_shrink").
        value: What the file sets it to.
    """
    if place[0] != "gate" or place[-1] not in CHECK_OF_REMOVED_KEY:
        return None
    share = value if isinstance(value, int | float) else "SHARE"
    entry = f"{CHECK_OF_REMOVED_KEY[place[-1]]} = {share}"
    return f"this key was removed. Make it an entry of gate.limits: limits = {{ {entry} }}"
