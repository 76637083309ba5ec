-- This gives a user's list as of this request.
--
--   user_id  the user, or NULL for a stranger
--   recent   what they just did, newest first; their events count without being passed
--   among    the only items that may be listed, or NULL for any
--   k        the most entries to give
--   exclude  the items that must not be listed
--   version  a kept version, or NULL for the live one
CREATE OR REPLACE FUNCTION recommend_now(
    user_id {{user_id}},
    recent {{item_id}}[] DEFAULT '{}',
    among {{item_id}}[] DEFAULT NULL,
    k integer DEFAULT 10,
    exclude {{item_id}}[] DEFAULT '{}',
    version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    request list_request := request_of(
        kind => list_kind_of('recommend_now'::text),
        scoring => scoring_of(version),
        k => coalesce(k, 10),
        items => given_items('recent'::text, recent),
        among => CASE WHEN among IS NOT NULL THEN given_items('among'::text, among) END,
        excluded => given_items('exclude'::text, exclude)
    );
    entries list_entry[];
BEGIN
    -- Most users have no events, and recommend reads their list at less cost.
    IF NOT has_nothing_to_score(request) OR has_any_event(user_id) THEN
        request := for_user(request, user_id);
    END IF;
    IF has_nothing_to_score(request) THEN
        RETURN QUERY SELECT * FROM recommend(user_id, request.k, exclude, version);
        RETURN;
    END IF;
    entries := fill_list(request, leading_entries => '{}'::list_entry[]);
    RETURN QUERY SELECT * FROM as_recommended(entries, (request.scoring).version);
END
$body$;

COMMENT ON FUNCTION recommend_now IS 'A user''s list as of this request. recent adds to what they just did, newest first, and among limits the list to those items.';
