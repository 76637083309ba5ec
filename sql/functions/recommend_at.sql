-- This gives what a placement shows a user now.
--
--   placement  the NAME of [placements.NAME]
--   user_id    the user, or NULL for a stranger
--   items      what the page is about, or what the user just did, newest first
--   among      the only items that may be listed, or NULL for any
--   segment    the asker's segment; it overrides a user's own
--   exclude    the items that must not be listed
CREATE OR REPLACE FUNCTION recommend_at(
    placement text,
    user_id {{user_id}},
    items {{item_id}}[] DEFAULT '{}',
    among {{item_id}}[] DEFAULT NULL,
    segment text DEFAULT NULL,
    exclude {{item_id}}[] DEFAULT '{}'
) RETURNS SETOF placed_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    request list_request := placement_request(
        placement => placement,
        user_id => user_id,
        visitor => NULL::text,
        items => items,
        among => among,
        segment => segment,
        exclude => exclude,
        page => NULL::page_so_far
    );
    entry list_entry;
    rank integer := 0;
BEGIN
    FOREACH entry IN ARRAY placed_entries(request) LOOP
        rank := rank + 1;
        RETURN NEXT ROW(
            rank, entry.item_id, entry.score, entry.source, entry.because_item_id,
            (request.scoring).version, request.arm
        )::placed_item;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION recommend_at IS 'What a placement shows a user now. items is what the page is about, or what the user just did.';
