-- The best `depth` candidates for some items: the sum of their similar items, or of what is bought with them.
CREATE OR REPLACE FUNCTION item_list_scores(
    scoring version_scoring, is_together boolean, given integer[], among {{item_id}}[], banned integer[], blocked integer[], depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    -- The given items, in the order of their ids. One that may not be shown is no reason.
    sources integer[];
    reasons {{item_id}}[];
BEGIN
    SELECT array_agg(i.number ORDER BY i.item_id),
           array_agg(CASE WHEN i.is_offered AND i.number <> ALL (banned) THEN i.item_id END ORDER BY i.item_id)
    INTO sources, reasons
    FROM numbered_items AS i WHERE i.number = ANY (given);

    RETURN ARRAY(
        -- Add up the scores. The reason for an entry is the given item that gave it most.
        WITH sums AS (
            SELECT packed_at(w.items, w.width, w.place) AS number, sum(w.score::float8)::real AS score, max(marked(w.score, w.named)) AS mark
            FROM (
                SELECT l.items, l.width, generate_series(1, cardinality(l.scores)) AS place, unnest(l.scores) AS score,
                       CASE WHEN basket.reason IS NOT NULL THEN basket.place END AS named
                FROM unnest(sources, reasons) WITH ORDINALITY AS basket (number, reason, place), LATERAL (
                    SELECT s.items || B'' AS items, s.width, s.scores FROM similar_lists AS s
                    WHERE NOT is_together AND s.version = scoring.version AND s.number = basket.number
                    UNION ALL
                    SELECT t.items || B'', t.width, t.scores FROM together_lists AS t
                    WHERE is_together AND t.version = scoring.version AND t.number = basket.number
                    OFFSET 0
                ) AS l
            ) AS w
            GROUP BY 1
        ),
        -- Only as many of the best are looked up as it takes to find enough that are on offer.
        best AS MATERIALIZED (
            SELECT * FROM (
                SELECT *, (SELECT s.item_id FROM shown_item(number, '{}'::integer[]) AS s)
                FROM (SELECT * FROM sums WHERE number NOT IN (SELECT unnest(banned || blocked)) ORDER BY score DESC) AS in_order
                ORDER BY score DESC OFFSET 0
            ) AS looked_up
            WHERE item_id IS NOT NULL AND (among IS NULL OR comparable_item(item_id) IN (SELECT unnest(among)))
            ORDER BY score DESC, item_id
            LIMIT depth
        )
        SELECT ROW(item_id, score, 'personal', reasons[material_place(mark, score::float8)], coalesce((
            SELECT CASE WHEN t.popularity = 0 THEN t.groups || 0 ELSE t.groups END FROM item_terms AS t
            WHERE coalesce(scoring.family_cap, scoring.new_item_cap) IS NOT NULL AND t.version = scoring.version AND t.number = best.number
        ), '{}'))::candidate_item
        FROM best
    );
END
$body$;

COMMENT ON FUNCTION item_list_scores IS 'Internal: the best candidates for some items, from their own lists.';
