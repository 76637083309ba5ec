-- This gives what a placement would show under other rules by attribute. It runs with its caller's rights.
--
--   tried  a row as attribute_rules would hold it, in JSON
--
-- The other arguments are those of recommend_page.
CREATE OR REPLACE FUNCTION tried_list(
    placement text,
    user_id {{user_id}},
    visitor text,
    items {{item_id}}[],
    among {{item_id}}[],
    segment text,
    tried jsonb
) RETURNS SETOF placed_item
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    stored attribute_rules := jsonb_populate_record(NULL::attribute_rules, tried);
    request list_request := placement_request(
        placement, user_id, given_visitor(visitor), items, among, segment,
        exclude => NULL::{{item_id}}[],
        page => NULL::page_so_far
    );
BEGIN
    -- An arm that shows another placement keeps that one's rules.
    IF (request.placement).name = request.logged_as THEN
        request := without_rules(request);
        IF coalesce(stored.where_sql, stored.boost_sql) IS NOT NULL OR stored.max_per <> '{}' THEN
            stored.placement := request.logged_as;
            request.rules := on_page(surveyed_rules(stored), request.items);
            -- has_own_rules goes by these keys.
            request.placement.further_keys := (request.placement).further_keys || '{"where": "tried"}';
        END IF;
    END IF;
    RETURN QUERY
        SELECT e.ordinality::integer, e.item_id, e.score, e.source, e.because_item_id,
               (request.scoring).version, request.arm
        FROM unnest(placed_entries(request)) WITH ORDINALITY AS e;
END
$body$;

COMMENT ON FUNCTION tried_list IS 'Internal: what a placement would show under other rules by attribute.';
