-- This gives a user's list as of this request.
--
--   user_id  the user, or NULL for a stranger
--   recent   what they did since the night, newest first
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
    IF has_nothing_to_score(request) THEN
        RETURN QUERY SELECT * FROM recommend(user_id, request.k, exclude, version);
        RETURN;
    END IF;
    request.asker := asker_of(request.scoring, user_id, segment => NULL::text, needs_history => true);
    entries := fill_list(with_exclusions(request), leading_entries => '{}'::list_entry[]);
    RETURN QUERY SELECT * FROM as_recommended(entries, (request.scoring).version);
END
$body$;

COMMENT ON FUNCTION recommend_now IS 'A user''s list as of this request. recent is what they did since the run, newest first, and among limits the list to those items.';
