-- This source adds up the lists of the request's items. The reason for an entry is the item that gave it most.
--
--   is_together  the lists are of what is bought together, and not of similar items
CREATE OR REPLACE FUNCTION neighbor_entries(request list_request, depth bigint, is_together boolean)
RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
    -- These are the request's items in the order of their ids.
    -- One that may not be shown is no reason, and has a NULL id.
    numbers integer[];
    reasons {{item_id}}[];
BEGIN
    IF request.visited IS NULL THEN
        RETURN '{}';
    END IF;
    SELECT array_agg(i.number ORDER BY i.item_id),
           array_agg(
               CASE WHEN i.is_offered AND i.number <> ALL ((request.asker).banned) THEN i.item_id END
               ORDER BY i.item_id
           )
    INTO numbers, reasons
    FROM numbered_items AS i
    WHERE i.number = ANY (request.visited);

    RETURN ARRAY(
        WITH parts AS (
            SELECT l.items, l.width,
                   generate_series(1, cardinality(l.scores)) AS place,
                   unnest(l.scores) AS score,
                   CASE WHEN given.reason IS NOT NULL THEN given.place END AS named
            FROM unnest(numbers, reasons) WITH ORDINALITY AS given (number, reason, place), LATERAL (
                SELECT read_whole(s.items) AS items, s.width, s.scores
                FROM similar_lists AS s
                WHERE NOT is_together AND s.version = scoring.version AND s.number = given.number
                UNION ALL
                SELECT read_whole(t.items), t.width, t.scores
                FROM together_lists AS t
                WHERE is_together AND t.version = scoring.version AND t.number = given.number
                OFFSET 0
            ) AS l
        ),
        -- internal/reasons.sql explains how a mark finds the reason.
        sums AS (
            SELECT packed_at(items, width, place) AS number,
                   sum(score::float8)::real AS score,
                   max(marked(score, named)) AS mark
            FROM parts
            GROUP BY 1
        ),
        -- The sums are sorted first, so only as many are looked up as it takes to find enough that are allowed.
        best AS MATERIALIZED (
            SELECT * FROM (
                SELECT *, (
                    SELECT a.item_id
                    FROM allowed_item(in_order.number, request.blocked_numbers, request.blocked_ids, request.among) AS a
                )
                FROM (SELECT * FROM sums ORDER BY score DESC) AS in_order
                ORDER BY score DESC
                OFFSET 0
            ) AS looked_up
            WHERE item_id IS NOT NULL
            ORDER BY score DESC, item_id
            LIMIT depth
        )
        SELECT ROW(
            number, item_id, score, 'personal',
            reasons[material_place(mark, score::float8)],
            coalesce((
                SELECT with_new_item_group(t.groups, t.popularity)
                FROM item_terms AS t
                WHERE coalesce(scoring.family_cap, scoring.new_item_cap) IS NOT NULL
                  AND t.version = scoring.version
                  AND t.number = best.number
            ), '{}')
        )::list_entry
        FROM best
    );
END
$body$;

COMMENT ON FUNCTION neighbor_entries IS 'Internal: the best candidates for some items, from their own lists.';
