-- What goes with a basket: the sum of its items' strongest weights, whoever asks.
CREATE OR REPLACE FUNCTION recommend_for_items(
    item_ids {{item_id}}[], k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    given {{item_id}}[]{{item_id_collation}} := comparable_items(given_items('item_ids', item_ids));
    left_out {{item_id}}[]{{item_id_collation}} := given || comparable_items(given_items('exclude', exclude));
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
        held := ARRAY(
            SELECT unnest(f.groups) FROM item_factors AS f WHERE f.version = scoring.version AND comparable_item(f.item_id) = ANY (given)
        );
    END IF;
    LOOP
        -- Add up the weights. The reason for an entry is the item of the basket that gave it most.
        candidates := ARRAY(
            WITH basket AS MATERIALIZED (
                SELECT l.item_id, l.item_ids, l.scores, row_number() OVER (ORDER BY l.item_id) AS place FROM item_lists AS l
                WHERE l.version = scoring.version AND comparable_item(l.item_id) = ANY (given)
            )
            SELECT ROW(
                item_id, score, 'personal', (ARRAY(SELECT b.item_id FROM basket AS b ORDER BY b.place))[place_of(mark)], '{}'
            )::candidate_item
            FROM (
                SELECT w.item_id, sum(w.score::float8)::real AS score, max(marked(w.score, w.place)) AS mark
                FROM (SELECT unnest(b.item_ids) AS item_id, unnest(b.scores) AS score, b.place FROM basket AS b) AS w
                GROUP BY w.item_id
                HAVING max(w.place) > 0 AND comparable_item(w.item_id) NOT IN (SELECT unnest(left_out))
                ORDER BY 2 DESC, 1
                LIMIT depth
            ) AS best
        );
        -- The weights have run out, so popular items follow, and this is the last round.
        IF cardinality(candidates) < depth THEN
            candidates := candidates || ARRAY(
                SELECT ROW(p.item_id, p.score, 'popular', NULL, '{}')::candidate_item
                FROM (SELECT unnest(l.item_ids) AS item_id, unnest(l.scores) AS score FROM popular_lists AS l WHERE l.version = scoring.version) AS p
                WHERE comparable_item(p.item_id) NOT IN (SELECT unnest(left_out))
                  AND p.item_id NOT IN (SELECT c.item_id FROM unnest(candidates) AS c)
            );
            depth := NULL;
        END IF;
        -- Look up each candidate's family.
        IF scoring.family_cap IS NOT NULL THEN
            candidates := ARRAY(
                SELECT ROW(c.item_id, c.score, c.source, c.because_item_id, (
                    SELECT f.groups FROM item_factors AS f
                    WHERE f.version = scoring.version AND comparable_item(f.item_id) = comparable_item(c.item_id)
                ))::candidate_item
                FROM unnest(candidates) AS c
            );
        END IF;
        chosen := within_caps(scoring, candidates, k, held);
        -- If the caps left too few, look ten times as deep.
        EXIT WHEN cardinality(chosen) = k OR depth IS NULL;
        depth := depth * 10;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(chosen);
END
$body$;

COMMENT ON FUNCTION recommend_for_items IS 'The top k for a basket, from its items'' strongest weights.';
