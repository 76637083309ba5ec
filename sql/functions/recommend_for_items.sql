-- What goes with a basket: the sum of its items' strongest weights, whoever asks.
CREATE OR REPLACE FUNCTION recommend_for_items(
    item_ids {{item_id}}[], k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    ids {{item_id}}[]{{item_id_collation}} := given_items('item_ids', item_ids);
    excluded {{item_id}}[]{{item_id_collation}} := given_items('exclude', exclude);
    given integer[] := item_numbers_of(scoring.version, ids);
    left_out integer[] := given || item_numbers_of(scoring.version, excluded);
    -- The basket's items that have weights, in the order of their ids. One that is not on offer is no reason.
    sources integer[];
    reasons {{item_id}}[];
    held integer[] := '{}';
    depth bigint;
    candidates candidate_item[];
    chosen recommended_item[];
BEGIN
    k := greatest(coalesce(k, 10), 0);
    depth := k;
    -- A cap on categories would defeat a list of things that go together.
    scoring.category_cap := NULL;
    IF scoring.family_cap IS NOT NULL THEN
        depth := 3 * depth;
        -- The basket's own items use up room in their families.
        held := ARRAY(SELECT unnest(t.groups) FROM item_terms AS t WHERE t.version = scoring.version AND t.number = ANY (given));
    END IF;
    SELECT array_agg(i.number ORDER BY i.item_id), array_agg(CASE WHEN i.is_offered THEN i.item_id END ORDER BY i.item_id)
    INTO sources, reasons
    FROM numbered_items AS i WHERE i.number = ANY (given);

    LOOP
        candidates := ARRAY(
            -- Add up the weights. The reason for an entry is the item of the basket that gave it most.
            WITH sums AS (
                SELECT packed_at(w.items, w.width, w.place) AS number, sum(w.score::float8)::real AS score, max(marked(w.score, w.named)) AS mark
                FROM (
                    SELECT l.items, l.width, generate_series(1, cardinality(l.scores)) AS place, unnest(l.scores) AS score,
                           CASE WHEN basket.reason IS NOT NULL THEN basket.place END AS named
                    FROM unnest(sources, reasons) WITH ORDINALITY AS basket (number, reason, place), LATERAL (
                        SELECT s.items || B'' AS items, s.width, s.scores FROM similar_lists AS s
                        WHERE s.version = scoring.version AND s.number = basket.number OFFSET 0
                    ) AS l
                ) AS w
                GROUP BY 1
            ),
            -- Only as many of the best are looked up as it takes to find enough that are on offer.
            best AS MATERIALIZED (
                SELECT * FROM (
                    SELECT *, (SELECT s.item_id FROM shown_item(number, '{}') AS s)
                    FROM (SELECT * FROM sums WHERE number NOT IN (SELECT unnest(left_out)) ORDER BY score DESC) AS in_order
                    ORDER BY score DESC OFFSET 0
                ) AS looked_up
                WHERE item_id IS NOT NULL
                ORDER BY score DESC, item_id
                LIMIT depth
            ),
            -- If the weights have run out, popular items follow.
            popular AS (
                SELECT e.* FROM fallback_lists AS l, shown_entries(l.items, l.width, l.scores, '{}') AS e
                WHERE l.version = scoring.version AND (SELECT count(*) FROM best) < depth
                  AND e.number NOT IN (SELECT unnest(left_out) UNION ALL SELECT number FROM best)
            )
            SELECT ROW(item_id, score, source, reason, (
                SELECT CASE WHEN t.popularity = 0 THEN t.groups || 0 ELSE t.groups END FROM item_terms AS t
                WHERE coalesce(scoring.family_cap, scoring.new_item_cap) IS NOT NULL AND t.version = scoring.version AND t.number = entries.number
            ))::candidate_item
            FROM (
                SELECT number, item_id, score, 'personal' AS source, reasons[material_place(mark, score)] AS reason FROM best
                UNION ALL SELECT number, item_id, score, 'popular', NULL FROM popular
            ) AS entries
        );
        chosen := within_caps(scoring, candidates, k, held);
        -- If the caps left too few, look ten times as deep.
        EXIT WHEN cardinality(chosen) = k OR (candidates[least(depth, 2147483647)]).source IS DISTINCT FROM 'personal';
        depth := depth * 10;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(chosen);
END
$body$;

COMMENT ON FUNCTION recommend_for_items IS 'The top k for a basket, from its items'' strongest weights.';
