-- Those of the given items that may be shown though nothing speaks for them, such as new arrivals. They keep their order.
CREATE OR REPLACE FUNCTION unscored_items(scoring version_scoring, who {{user_id}}, among {{item_id}}[], left_out {{item_id}}[])
RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET enable_nestloop = on AS $body$
DECLARE
    banned integer[] := ARRAY(SELECT b.number FROM bans_of(who) AS b);
BEGIN
    RETURN ARRAY(
        SELECT ROW(i.item_id, 0, 'popular', NULL, coalesce(t.groups, '{}'))::candidate_item
        FROM (
            SELECT id, min(place) AS place FROM unnest(among) WITH ORDINALITY AS given (id, place)
            WHERE id NOT IN (SELECT unnest(comparable_items(left_out))) GROUP BY id
        ) AS g
        CROSS JOIN LATERAL (SELECT * FROM numbered_items WHERE comparable_item(item_id) = g.id AND is_offered LIMIT 1) AS i
        LEFT JOIN LATERAL (SELECT * FROM item_terms WHERE version = scoring.version AND number = i.number OFFSET 0) AS t ON true
        WHERE i.number <> ALL (banned) AND (t.number IS NULL OR (t.standing <= scoring.ranked AND t.popularity = 0))
        ORDER BY g.place
    );
END
$body$;

COMMENT ON FUNCTION unscored_items IS 'Internal: the given items that are on offer and have no rows.';
