-- This gives what goes with a basket: the sum of its items' strongest weights, whoever asks.
--
--   item_ids  the basket
--   k         the most entries to give
--   exclude   further items that must not be listed
--   version   a kept version, or NULL for the live one
CREATE OR REPLACE FUNCTION recommend_for_items(
    item_ids {{item_id}}[],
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
        kind => list_kind_of('recommend_for_items'::text),
        scoring => scoring_of(version),
        k => coalesce(k, 10),
        items => given_items('item_ids'::text, item_ids),
        among => NULL::{{item_id}}[],
        excluded => given_items('exclude'::text, exclude)
    );
    entries list_entry[];
BEGIN
    request.asker := asker_of(
        request.scoring, user_id => NULL::{{user_id}}, segment => NULL::text, needs_history => true
    );
    entries := fill_list(with_exclusions(request), leading_entries => '{}'::list_entry[]);
    RETURN QUERY SELECT * FROM as_recommended(entries, (request.scoring).version);
END
$body$;

COMMENT ON FUNCTION recommend_for_items IS 'The top k for a basket, from its items'' strongest weights.';
