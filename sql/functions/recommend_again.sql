-- A user's own items, by the chance that they want each one again.
CREATE OR REPLACE FUNCTION recommend_again(
    user_id {{user_id}}, k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    ids {{item_id}}[]{{item_id_collation}} := given_items('exclude'::text, exclude);
    left_out integer[] := item_numbers_of(scoring.version, ids);
    banned integer[] := ARRAY(SELECT b.number FROM bans_of(who) AS b);
    list personal_lists;
    history shared_histories;
BEGIN
    k := greatest(coalesce(k, 10), 0);
    SELECT * INTO list FROM personal_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who;
    SELECT * INTO history FROM shared_histories AS h WHERE h.history = list.history;

    RETURN QUERY SELECT * FROM unnest(within_caps(scoring, again_candidates(
        scoring, history, list, NULL::{{item_id}}[], banned, left_out, CASE WHEN coalesce(scoring.category_cap, scoring.family_cap) IS NULL THEN k::bigint END
    ), k));
END
$body$;

COMMENT ON FUNCTION recommend_again IS 'What a user has had before, by how likely they are to want it now.';
