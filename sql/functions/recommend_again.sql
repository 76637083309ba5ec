-- A user's own items, by the chance that they want each one again.
CREATE OR REPLACE FUNCTION recommend_again(
    user_id {{user_id}}, k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    ids {{item_id}}[]{{item_id_collation}} := given_items('exclude', exclude);
    left_out integer[] := item_numbers(scoring.version, ids);
BEGIN
    k := greatest(coalesce(k, 10), 0);
    RETURN QUERY SELECT * FROM unnest(within_caps(scoring, ARRAY(
        SELECT (
            SELECT ROW(f.item_id, own.chance, 'personal', NULL, f.groups)::candidate_item FROM item_factors AS f
            WHERE f.number = own.number AND f.version = scoring.version
        )
        FROM (
            SELECT unnest(h.items) AS number, unnest(h.again) AS chance FROM user_histories AS h
            WHERE h.version = scoring.version AND comparable_user(h.user_id) = who
        ) AS own
        WHERE own.chance > 0 AND own.number NOT IN (SELECT unnest(left_out))
        ORDER BY own.chance DESC, own.number
        LIMIT CASE WHEN coalesce(scoring.category_cap, scoring.family_cap) IS NULL THEN k END
    ), k));
END
$body$;

COMMENT ON FUNCTION recommend_again IS 'What a user has had before, by how likely they are to want it now.';
