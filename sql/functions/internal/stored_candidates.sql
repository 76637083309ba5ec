-- The first entries of a stored list that a request may show. An entry's groups are looked up only if a cap is set.
CREATE OR REPLACE FUNCTION stored_candidates(
    scoring version_scoring, items varbit, width integer, scores real[], reasons varbit, source text, banned integer[],
    blocked integer[], among {{item_id}}[], left_out {{item_id}}[], depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(
            e.item_id, e.score, source, (SELECT r.item_id FROM shown_item(packed_at(reasons, width, e.place), banned) AS r),
            coalesce((
                SELECT t.groups FROM item_terms AS t
                WHERE coalesce(scoring.category_cap, scoring.family_cap) IS NOT NULL AND t.version = scoring.version AND t.number = e.number
            ), '{}')
        )::candidate_item
        FROM shown_entries(items, width, scores, banned || blocked) AS e
        WHERE comparable_item(e.item_id) NOT IN (SELECT unnest(left_out))
          AND (among IS NULL OR comparable_item(e.item_id) IN (SELECT unnest(among)))
        LIMIT depth
    );
END
$body$;

-- Popular items: those of the stored list, and then any others, scored as for a stranger.
CREATE OR REPLACE FUNCTION popular_candidates(
    scoring version_scoring, segment text, among {{item_id}}[], blocked integer[], depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    stored candidate_item[] := (
        SELECT stored_candidates(scoring, l.items, l.width, l.scores, NULL::varbit, 'popular'::text, '{}'::integer[], blocked, among, '{}'::{{item_id}}[], depth)
        FROM popular_list(scoring.version, segment) AS l
    );
BEGIN
    IF cardinality(stored) >= depth THEN
        RETURN stored;
    END IF;
    blocked := blocked || item_numbers_of(scoring.version, ARRAY(SELECT item_id FROM unnest(stored)));
    RETURN stored || request_scores(scoring, NULL::{{user_id}}, '{}'::integer[], among, blocked, false, depth - coalesce(cardinality(stored), 0));
END
$body$;

COMMENT ON FUNCTION stored_candidates IS 'Internal: the first entries of a stored list that a request may show.';
COMMENT ON FUNCTION popular_candidates IS 'Internal: the most popular items that a request may show.';
