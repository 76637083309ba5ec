-- This gives the numbers of the request's items, in the order of their ids, and those ids. An item that may not be shown
-- is no reason, and has a NULL id.
CREATE OR REPLACE FUNCTION page_items(request list_request, OUT numbers integer[], OUT reasons {{item_id}}[])
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    SELECT array_agg(i.number ORDER BY i.item_id),
           array_agg(
               CASE WHEN i.is_offered AND i.number <> ALL ((request.asker).banned) THEN i.item_id END
               ORDER BY i.item_id
           )
    INTO numbers, reasons
    FROM numbered_items AS i
    WHERE i.number = ANY (request.visited);
END
$body$;

COMMENT ON FUNCTION page_items IS 'Internal: the items that a page is about, and those that may be named as reasons.';

-- This gives an entry's groups in a list that is about some items. It has no cap on categories. The planner inlines it.
CREATE OR REPLACE FUNCTION page_groups_of(scoring version_scoring, item integer) RETURNS TABLE (groups integer[])
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT with_new_item_group(t.groups, t.popularity)
    FROM item_terms AS t
    WHERE coalesce(scoring.family_cap, scoring.new_item_cap) IS NOT NULL
      AND t.version = scoring.version
      AND t.number = item
$body$;

COMMENT ON FUNCTION page_groups_of IS 'Internal: the groups that the caps of a product or cart page go by.';

-- This source adds up the lists of the request's items. The reason for an entry is the item that gave it most.
--
--   is_together  the lists are of what is bought together, and not of similar items; an entry that is in them only
--                because it is viewed together has the source 'viewed'
CREATE OR REPLACE FUNCTION neighbor_entries(request list_request, depth bigint, is_together boolean)
RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
    page record;
BEGIN
    IF request.visited IS NULL THEN
        RETURN '{}';
    END IF;
    page := page_items(request);

    RETURN ARRAY(
        WITH parts AS (
            SELECT l.items, l.width, l.proper,
                   generate_series(1, cardinality(l.scores)) AS place,
                   unnest(l.scores) AS score,
                   CASE WHEN given.reason IS NOT NULL THEN given.place END AS named
            FROM unnest(page.numbers, page.reasons) WITH ORDINALITY AS given (number, reason, place), LATERAL (
                SELECT read_whole(s.items) AS items, s.width, s.scores, cardinality(s.scores) AS proper
                FROM similar_lists AS s
                WHERE NOT is_together AND s.version = scoring.version AND s.number = given.number
                UNION ALL
                SELECT t.items || t.viewed_items, t.width, t.scores || t.viewed_scores, cardinality(t.scores)
                FROM together_lists AS t
                WHERE is_together AND t.version = scoring.version AND t.number = given.number
                OFFSET 0
            ) AS l
        ),
        -- internal/reasons.sql explains how a mark finds the reason.
        sums AS (
            SELECT packed_at(items, width, place) AS number,
                   sum(score::float8)::real AS score,
                   max(marked(score, named)) AS mark,
                   bool_or(place <= proper) AS is_proper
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
            number, item_id, score,
            CASE WHEN is_proper THEN 'personal' ELSE 'viewed' END,
            page.reasons[material_place(mark, score::float8)],
            coalesce((SELECT g.groups FROM page_groups_of(scoring, best.number) AS g), '{}')
        )::list_entry
        FROM best
    );
END
$body$;

COMMENT ON FUNCTION neighbor_entries IS 'Internal: the best candidates for some items, from their own lists.';
