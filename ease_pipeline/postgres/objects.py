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
]
VERSION_TABLES = ("personal_lists", "similar_lists", "together_lists", "fallback_lists", "weight_lists", "item_terms")
LARGE_TABLES = (*VERSION_TABLES, "shared_histories", "numbered_items", "banned_pairs")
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
    "rule_records",
    "item_filter",
    "spare_room",
)
RELATIONS = [*VIEWS, *LARGE_TABLES, *RECORD_TABLES, "run_records_run_seq"]

READERS_FUNCTIONS = ["recommend", "recommend_for_items", "recommend_now", "rank_items", "recommend_again"]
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
    "request_scores",
    "request_sources",
    "weighted_terms",
    "visit_terms",
    "unscored_items",
    "material_place",
]
FUNCTIONS = [*READERS_FUNCTIONS, "audience", *INTERNAL_FUNCTIONS]
