"""Rules and placements outside versions, lists of lasting numbers, shared histories, and the schema's own files.

Readers go on using the earlier tables until the next revision.
"""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql, claim_names

revision = "0004"
down_revision = "0003"
NEW_VIEWS_AND_FUNCTIONS = [
    "fallback_fill",
    "user_text",
    "arm_of",
    "variant_version",
    "placement_results",
    "experiment_results",
    "variant_versions",
    "arm",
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
    "recommend_at",
    "recommend_categories",
    "log_shown",
    "showings",
    "history_entries",
    "item_numbers_of",
    "list_quality",
    "material_place",
    "packed_at",
    "cap_of",
    "request_scores",
    "request_sources",
    "shown_entries",
    "shown_item",
    "unscored_items",
    "visit_terms",
    "weighted_terms",
]


def upgrade() -> None:
    claim_names(op.get_context(), NEW_VIEWS_AND_FUNCTIONS)
    # The records come last, because they take locks that readers wait for, and the copy is slow.
    for part in ("rules", "lists", "placements", "impact", "copy", "records"):
        apply_sql(op.get_context(), f"0004_{part}.sql")
