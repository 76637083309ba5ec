"""These are the names of what we create in publish.schema, which other people's objects may share."""

VIEWS = [
    "recommendations",
    "similar_items",
    "popular_items",
    "bought_together",
    "model_versions",
    "checks",
    "run_history",
    "live_metrics",
    "list_quality",
    "showings",
    "placement_results",
    "experiment_results",
    "variant_versions",
]
VERSION_TABLES = (
    "personal_lists",
    "similar_lists",
    "together_lists",
    "fallback_lists",
    "weight_lists",
    "item_terms",
    "segment_lists",
    "category_shares",
    "item_categories",
)
LARGE_TABLES = (*VERSION_TABLES, "shared_histories", "numbered_items", "banned_pairs")
PLACEMENT_TABLES = (
    "placement_records",
    "placement_items",
    "campaign_items",
    "apart_pairs",
    "explore_items",
    "user_segments",
)
LOG_TABLES = (
    "showing_records",
    "item_showings",
    "log_progress",
    "days_to_count",
    "counted_days",
    "ledger_days",
    "ledger_entries",
    "credit_records",
    "placement_days",
    "experiment_records",
    "experiment_users",
    "experiment_figures",
    "variant_records",
)
RECORD_TABLES = (
    "ease_schema_version",
    "installation",
    "live_version",
    "version_records",
    "version_scoring",
    "check_records",
    "run_records",
    "tuning_records",
    "live_metric_records",
    "erased_users",
    "erased_bans",
    "stock_changes",
    "rule_records",
    "item_filter",
    "spare_room",
)
RELATIONS = [
    *VIEWS,
    *LARGE_TABLES,
    *PLACEMENT_TABLES,
    *LOG_TABLES,
    *RECORD_TABLES,
    "run_records_run_seq",
    "showing_records_showing_seq",
    "ledger_entries_entry_seq",
]

TYPES = ["recommended_item", "candidate_item", "audience_member", "placed_item", "recommended_category", "page_view"]

# Others may overload these names, so each is known by its arguments.
PUBLIC_FUNCTIONS = {
    "recommend": "{user}, integer, {item}[], integer",
    "recommend_for_items": "{item}[], integer, {item}[], integer",
    "recommend_now": "{user}, {item}[], {item}[], integer, {item}[], integer",
    "rank_items": "{user}, {item}[], {item}[], integer",
    "recommend_again": "{user}, integer, {item}[], integer",
    "recommend_at": "text, {user}, {item}[], {item}[], text, {item}[]",
    "recommend_categories": "{user}, integer",
    "arm": "text, {user}",
    "audience": "{item}, integer, integer",
    "log_shown": "text, {user}, {item}[], timestamp with time zone",
}
READERS_FUNCTIONS = [name for name in PUBLIC_FUNCTIONS if name not in ("audience", "log_shown")]
READERS_VIEWS = [
    "recommendations",
    "similar_items",
    "popular_items",
    "bought_together",
    "model_versions",
    "list_quality",
    "checks",
]
INTERNAL_FUNCTIONS = [
    "readable_version",
    "fallback_fill",
    "comparable_user",
    "comparable_item",
    "comparable_items",
    "marked",
    "place_of",
    "given_items",
    "scoring_of",
    "item_numbers_of",
    "within_caps",
    "packed_at",
    "shown_item",
    "shown_entries",
    "history_entries",
    "cap_of",
    "request_scores",
    "request_sources",
    "weighted_terms",
    "visit_terms",
    "unscored_items",
    "material_place",
    "user_text",
    "arm_of",
    "variant_version",
    "again_candidates",
    "filling_candidates",
    "listed_items",
    "refuse_placement",
    "segment_candidates",
    "admitted_items",
    "campaign_entries",
    "explore_candidates",
    "item_list_scores",
    "list_candidates",
    "page_view_of",
    "placed_items",
    "placement_obstacle",
    "popular_list",
    "popular_candidates",
    "resting_items",
    "stored_candidates",
    "in_given_order",
    "log_loaded_row",
    "why_not",
    "bans_of",
    "user_digest",
]
FUNCTIONS = [*PUBLIC_FUNCTIONS, *INTERNAL_FUNCTIONS]


def arguments_of(function: str, user_type: str, item_type: str) -> str:
    return PUBLIC_FUNCTIONS[function].format(user=user_type, item=item_type)
