-- These sources give items of `among` for which nothing speaks, in the order in which they were given.

-- This gives each id of `among` that is not left out, with the first place at which it was given.
-- The planner inlines it.
CREATE OR REPLACE FUNCTION remaining_among(request list_request) RETURNS TABLE (id {{item_id}}, place bigint)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT id, min(place)
    FROM unnest(request.among) WITH ORDINALITY AS given (id, place)
    WHERE id NOT IN (SELECT unnest(request.blocked_ids))
    GROUP BY id
$body$;

COMMENT ON FUNCTION remaining_among IS 'Internal: the given ids that are not left out, each once.';

-- This gives the items of `among` that are on offer and that nobody has had, such as new arrivals.
CREATE OR REPLACE FUNCTION unscored_entries(request list_request) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
BEGIN
    -- Without the histories, or without a version, an item that has no score may be one that the user has had.
    IF scoring.has_histories IS NOT TRUE THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT ROW(i.number, i.item_id, 0, 'popular', NULL, coalesce(t.groups, '{}'))::list_entry
        FROM remaining_among(request) AS g
        CROSS JOIN LATERAL (
            SELECT * FROM numbered_items WHERE comparable_item(item_id) = g.id AND is_offered LIMIT 1
        ) AS i
        LEFT JOIN LATERAL (
            SELECT * FROM item_terms WHERE version = scoring.version AND number = i.number OFFSET 0
        ) AS t ON true
        WHERE (t.number IS NULL OR (t.standing <= scoring.ranked AND t.popularity = 0))
          AND i.number NOT IN (SELECT unnest(request.blocked_numbers))
        ORDER BY g.place
    );
END
$body$;

COMMENT ON FUNCTION unscored_entries IS 'Internal: the given items that are on offer and have no rows.';

-- This gives all items of `among` that are on offer and not banned.
-- Among search results, even an item that we have never heard of stays.
CREATE OR REPLACE FUNCTION given_entries(request list_request) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(i.number, i.item_id, NULL, 'popular', NULL, '{}')::list_entry
        FROM remaining_among(request) AS g, offer_of(g.id) AS i
        WHERE i.is_offered AND (i.number = ANY ((request.asker).banned)) IS NOT TRUE
        ORDER BY g.place
    );
END
$body$;

COMMENT ON FUNCTION given_entries IS 'Internal: the given items that the stock and the bans allow.';
