-- The given items in one user's order. Only those that the stock or the user's bans forbid are dropped.
CREATE OR REPLACE FUNCTION rank_items(
    user_id {{user_id}}, item_ids {{item_id}}[], recent {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_nestloop = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    had {{item_id}}[]{{item_id_collation}} := given_items('recent'::text, recent);
    given {{item_id}}[]{{item_id_collation}} := given_items('item_ids'::text, item_ids);
    scored candidate_item[] := request_scores(
        scoring, who, item_numbers_of(scoring.version, had), comparable_items(given), '{}'::integer[], true, cardinality(given)::bigint
    );
    chosen recommended_item[] := within_caps(scoring, scored, cardinality(given));
    forbidden {{item_id}}[]{{item_id_collation}};
BEGIN
    IF cardinality(chosen) = cardinality(given) THEN
        RETURN QUERY SELECT * FROM unnest(chosen);
        RETURN;
    END IF;
    -- An item that has no number is on offer only if there is no stock.
    forbidden := ARRAY(
        SELECT id FROM (SELECT unnest(comparable_items(given)) EXCEPT SELECT comparable_item(c.item_id) FROM unnest(chosen) AS c) AS rest (id)
        WHERE coalesce(
            (SELECT NOT i.is_offered OR i.number IN (SELECT b.number FROM bans_of(who) AS b)
             FROM numbered_items AS i WHERE comparable_item(i.item_id) = id LIMIT 1),
            (SELECT r.is_set FROM rule_records AS r WHERE r.name = 'stock')
        )
    );
    -- An item without a score has no rank here, so it sorts last, in the order in which it was given.
    RETURN QUERY
        SELECT (row_number() OVER (ORDER BY c.rank, g.place))::integer, g.id, c.score, c.source, c.because_item_id, scoring.version
        FROM (
            SELECT DISTINCT ON (comparable_item(id)) id, place FROM unnest(given) WITH ORDINALITY AS every (id, place)
            WHERE comparable_item(id) NOT IN (SELECT unnest(forbidden))
            ORDER BY comparable_item(id), place
        ) AS g
        LEFT JOIN unnest(chosen) AS c ON comparable_item(c.item_id) = comparable_item(g.id)
        ORDER BY 1;
END
$body$;

COMMENT ON FUNCTION rank_items IS 'Every given item once, best first for this user, unless it is not on offer or is banned. Those without a score come last.';
