-- This puts the given items into one user's order. Only those that the stock or the user's bans forbid are dropped.
--
--   user_id   the user, or NULL for a stranger
--   item_ids  the items to rank
--   recent    what the user just did, newest first; their events count without being passed
--   version   a kept version, or NULL for the live one
CREATE OR REPLACE FUNCTION rank_items(
    user_id {{user_id}},
    item_ids {{item_id}}[],
    recent {{item_id}}[] DEFAULT '{}',
    version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    given {{item_id}}[]{{item_id_collation}} := given_items('item_ids'::text, item_ids);
    request list_request := request_of(
        kind => list_kind_of('rank_items'::text),
        scoring => scoring_of(version),
        k => cardinality(given),
        items => given_items('recent'::text, recent),
        among => given,
        excluded => NULL::{{item_id}}[]
    );
    entries list_entry[];
BEGIN
    request := for_user(request, user_id);
    entries := fill_list(request, leading_entries => '{}'::list_entry[]);
    IF cardinality(entries) < cardinality(given) THEN
        entries := with_the_unranked(entries, given, banned => (request.asker).banned);
    END IF;
    RETURN QUERY SELECT * FROM as_recommended(entries, (request.scoring).version);
END
$body$;

COMMENT ON FUNCTION rank_items IS 'Every given item once, best first for this user, unless it is not on offer or is banned. Those without a score come last.';

-- This puts the given items that have no rank after those that have one, in the order in which they were given.
CREATE OR REPLACE FUNCTION with_the_unranked(ranked list_entry[], given {{item_id}}[], banned integer[])
RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_nestloop = off AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(e.number, g.id, e.score, e.source, e.because_item_id, e.groups)::list_entry
        FROM (
            SELECT DISTINCT ON (comparable_item(id)) id, place
            FROM unnest(given) WITH ORDINALITY AS every (id, place)
            ORDER BY comparable_item(id), place
        ) AS g
        LEFT JOIN unnest(ranked) WITH ORDINALITY AS e ON comparable_item(e.item_id) = comparable_item(g.id)
        WHERE e.ordinality IS NOT NULL
           OR (SELECT i.is_offered AND (i.number = ANY (banned)) IS NOT TRUE FROM offer_of(comparable_item(g.id)) AS i)
        ORDER BY e.ordinality, g.place
    );
END
$body$;

COMMENT ON FUNCTION with_the_unranked IS 'Internal: a ranking, and after it the other given items that may be shown.';
