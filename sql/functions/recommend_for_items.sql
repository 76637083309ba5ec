-- What goes with a basket: the sum of its items' strongest weights, whoever asks.
CREATE OR REPLACE FUNCTION recommend_for_items(
    item_ids {{item_id}}[], k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    ids {{item_id}}[]{{item_id_collation}} := given_items('item_ids'::text, item_ids);
    excluded {{item_id}}[]{{item_id_collation}} := given_items('exclude'::text, exclude);
    given integer[] := item_numbers_of(scoring.version, ids);
    left_out integer[] := given || item_numbers_of(scoring.version, excluded);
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

    LOOP
        candidates := item_list_scores(scoring, false, given, NULL::{{item_id}}[], '{}'::integer[], left_out, depth);
        -- If the weights have run out, popular items follow.
        IF cardinality(candidates) < depth THEN
            SELECT candidates || stored_candidates(
                scoring, l.items, l.width, l.scores, NULL::varbit, 'popular'::text, '{}'::integer[], left_out, NULL::{{item_id}}[],
                ARRAY(SELECT comparable_item(c.item_id) FROM unnest(candidates) AS c), NULL::bigint
            ) INTO candidates FROM fallback_lists AS l WHERE l.version = scoring.version;
        END IF;
        chosen := within_caps(scoring, candidates, k, held);
        -- If the caps left too few, look ten times as deep.
        EXIT WHEN cardinality(chosen) = k OR (candidates[least(depth, 2147483647)]).source IS DISTINCT FROM 'personal';
        depth := depth * 10;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(chosen);
END
$body$;

COMMENT ON FUNCTION recommend_for_items IS 'The top k for a basket, from its items'' strongest weights.';
