-- What a placement shows a user now. Its steps are in placements/, and run under this function's settings.
CREATE OR REPLACE FUNCTION recommend_at(
    placement text, user_id {{user_id}}, items {{item_id}}[] DEFAULT '{}', among {{item_id}}[] DEFAULT NULL,
    segment text DEFAULT NULL, exclude {{item_id}}[] DEFAULT '{}'
) RETURNS SETOF placed_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    request page_view := page_view_of(placement, user_id, items, among, segment, exclude);
    entry candidate_item;
    rank integer := 0;
BEGIN
    FOREACH entry IN ARRAY placed_items(request) LOOP
        rank := rank + 1;
        RETURN NEXT ROW(
            rank, entry.item_id, entry.score, entry.source, entry.because_item_id, (request.scoring).version, request.arm
        )::placed_item;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION recommend_at IS 'What a placement shows a user now. items is what the page is about, or what the user just did.';
