-- A call that began before revision 0009 may still use these, so a later transaction drops them. Each such call holds a
-- lock on version_scoring, so the first statement waits for it.
ALTER TABLE version_scoring DROP IF EXISTS visit_gains;

DROP FUNCTION IF EXISTS
    admitted_items(page_view, candidate_item[], candidate_item[], integer),
    again_candidates(version_scoring, shared_histories, personal_lists, {{item_id}}[], integer[], integer[], bigint),
    bans_of({{user_id}}),
    campaign_entries(page_view),
    explore_candidates(page_view, shared_histories),
    fallback_fill(integer, {{user_id}}, integer, integer, {{item_id}}[]),
    filling_candidates(page_view, {{item_id}}[], candidate_item[]),
    in_given_order(candidate_item[], {{item_id}}[], float8),
    item_list_scores(version_scoring, boolean, integer[], {{item_id}}[], integer[], integer[], bigint),
    list_candidates(page_view, {{item_id}}[], shared_histories, personal_lists, integer[], bigint),
    listed_items(page_view, candidate_item[], shared_histories, personal_lists),
    page_view_of(text, {{user_id}}, {{item_id}}[], {{item_id}}[], text, {{item_id}}[]),
    placed_items(page_view),
    placement_obstacle(page_view, {{item_id}}, {{item_id}}[]),
    popular_candidates(version_scoring, text, {{item_id}}[], integer[], bigint),
    request_scores(version_scoring, {{user_id}}, integer[], {{item_id}}[], integer[], boolean, bigint, boolean),
    request_sources(shared_histories, personal_lists, integer[], float8, real, integer[], integer, integer),
    resting_items(page_view),
    segment_candidates(page_view, shared_histories, candidate_item[]),
    stored_candidates(version_scoring, varbit, integer, real[], varbit, text, integer[], integer[], {{item_id}}[], {{item_id}}[], bigint),
    unscored_items(version_scoring, {{user_id}}, {{item_id}}[], {{item_id}}[]),
    within_caps(version_scoring, candidate_item[], integer, integer[]);

DROP TYPE IF EXISTS page_view, candidate_item;
