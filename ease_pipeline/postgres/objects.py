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
]
LIST_TABLES = ("user_lists", "item_lists", "popular_lists")
REQUEST_TABLES = ("user_histories", "item_factors", "item_weights", "item_pairs")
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
    "spare_room",
)
RELATIONS = [*VIEWS, *LIST_TABLES, *REQUEST_TABLES, *RECORD_TABLES, "run_records_run_seq"]

READERS_FUNCTIONS = ["recommend", "recommend_for_items", "recommend_now", "rank_items", "recommend_again"]
INTERNAL_FUNCTIONS = [
    "readable_version",
    "popular_fill",
    "comparable_user",
    "comparable_item",
    "comparable_items",
    "marked",
    "place_of",
    "given_items",
    "scoring_of",
    "item_numbers",
    "within_caps",
    "live_scores",
    "request_sources",
    "weighted_terms",
]
FUNCTIONS = [*READERS_FUNCTIONS, "audience", *INTERNAL_FUNCTIONS]
