-- This gives a user's own items, by the chance that they want each one again.
--
--   user_id  the user
--   k        the most entries to give
--   exclude  the items that must not be listed
--   version  a kept version, or NULL for the live one
CREATE OR REPLACE FUNCTION recommend_again(
    user_id {{user_id}},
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
        kind => list_kind_of('again'::text),
        scoring => scoring_of(version),
        k => coalesce(k, 10),
        items => NULL::{{item_id}}[],
        among => NULL::{{item_id}}[],
        excluded => given_items('exclude'::text, exclude)
    );
    entries list_entry[];
BEGIN
    request := for_user(request, user_id);
    entries := fill_list(request, leading_entries => '{}'::list_entry[]);
    RETURN QUERY SELECT * FROM as_recommended(entries, (request.scoring).version);
END
$body$;

COMMENT ON FUNCTION recommend_again IS 'What a user has had before, by how likely they are to want it now.';
