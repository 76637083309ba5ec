-- A user's own items, by the chance that they want each one again.
CREATE OR REPLACE FUNCTION again_candidates(
    scoring version_scoring, history shared_histories, list personal_lists, among {{item_id}}[], banned integer[],
    blocked integer[], depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(item_id, chance, 'personal', NULL, coalesce((terms).groups, '{}'))::candidate_item
        FROM (
            SELECT (SELECT s.item_id FROM shown_item(own.number, banned) AS s), own.chance::real,
                   (SELECT t FROM item_terms AS t WHERE t.version = scoring.version AND t.number = own.number) AS terms
            FROM history_entries(history, list) AS own
            WHERE own.chance > 0 AND own.number NOT IN (SELECT unnest(blocked))
            OFFSET 0
        ) AS entries
        WHERE item_id IS NOT NULL AND (among IS NULL OR comparable_item(item_id) IN (SELECT unnest(among)))
        ORDER BY chance DESC, (terms).standing
        LIMIT depth
    );
END
$body$;

COMMENT ON FUNCTION again_candidates IS 'Internal: a user''s own items, likeliest first.';
