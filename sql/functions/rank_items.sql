-- The given items in one user's order. None is dropped.
CREATE OR REPLACE FUNCTION rank_items(
    user_id {{user_id}}, item_ids {{item_id}}[], recent {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_nestloop = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    had {{item_id}}[]{{item_id_collation}} := given_items('recent', recent);
    given {{item_id}}[]{{item_id_collation}} := given_items('item_ids', item_ids);
    scored candidate_item[] := request_scores(
        scoring, who, item_numbers_of(scoring.version, had), comparable_items(given), '{}', true, cardinality(given)
    );
    chosen recommended_item[] := within_caps(scoring, scored, cardinality(given));
BEGIN
    IF cardinality(chosen) = cardinality(given) THEN
        RETURN QUERY SELECT * FROM unnest(chosen);
        RETURN;
    END IF;
    -- An item without a score has no rank here, so it sorts last, in the order in which it was given.
    RETURN QUERY
        SELECT (row_number() OVER (ORDER BY c.rank, g.place))::integer, g.id, c.score, c.source, c.because_item_id, scoring.version
        FROM (
            SELECT DISTINCT ON (comparable_item(id)) id, place FROM unnest(given) WITH ORDINALITY AS every (id, place)
            ORDER BY comparable_item(id), place
        ) AS g
        LEFT JOIN unnest(chosen) AS c ON comparable_item(c.item_id) = comparable_item(g.id)
        ORDER BY 1;
END
$body$;

COMMENT ON FUNCTION rank_items IS 'Every given item once, best first for this user. Those without a score, and those that a rule leaves out, come last.';
