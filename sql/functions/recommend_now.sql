-- A user's list as of this request, with what they did since the night and within a set of items.
CREATE OR REPLACE FUNCTION recommend_now(
    user_id {{user_id}}, recent {{item_id}}[] DEFAULT '{}', among {{item_id}}[] DEFAULT NULL, k integer DEFAULT 10,
    exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    had {{item_id}}[]{{item_id_collation}} := given_items('recent'::text, recent);
    allowed {{item_id}}[]{{item_id_collation}} := CASE WHEN among IS NOT NULL THEN comparable_items(given_items('among'::text, among)) END;
    left_out {{item_id}}[]{{item_id_collation}} := given_items('exclude'::text, exclude);
    visited integer[] := item_numbers_of(scoring.version, had);
    blocked integer[];
    depth bigint;
    candidates candidate_item[];
    chosen recommended_item[];
BEGIN
    k := greatest(coalesce(k, 10), 0);
    IF allowed IS NULL AND cardinality(visited) = 0 THEN
        -- There is nothing to add to the night's list.
        chosen := ARRAY(SELECT recommend(user_id, k, left_out, scoring.version));
    ELSE
        blocked := item_numbers_of(scoring.version, left_out);
        -- Caps drop some candidates, so more are fetched than are needed.
        depth := k::bigint * CASE WHEN coalesce(scoring.category_cap, scoring.family_cap) IS NULL THEN 1 ELSE 2 END;
        -- Where among is much of the catalogue, the best of all items hold enough of it, and spare looking each one up.
        IF cardinality(allowed) > greatest(2000, scoring.eligible / 5) AND (cardinality(visited) > 0 OR EXISTS (
            SELECT FROM personal_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who AND cardinality(l.scores) > 0
        )) THEN
            chosen := within_caps(scoring, ARRAY(
                SELECT c FROM unnest(request_scores(scoring, who, visited, NULL::{{item_id}}[], blocked, false, 10::bigint * k)) AS c
                WHERE (comparable_item(c.item_id) IN (SELECT unnest(allowed))) IS TRUE
            ), k);
        END IF;
        WHILE cardinality(chosen) IS DISTINCT FROM k LOOP
            candidates := request_scores(scoring, who, visited, allowed, blocked, false, depth);
            chosen := within_caps(scoring, candidates, k);
            -- Caps that no list can fill must not cost a pass over a large catalogue.
            EXIT WHEN cardinality(candidates) < depth OR (allowed IS NULL AND (depth >= 5000 OR cardinality(chosen) >= scoring.longest_list));
            depth := depth * 10;
        END LOOP;
        -- A page that would stay short takes more new items, and then those for which nothing speaks.
        -- A version that has only its lists cannot tell what a user has had, so it adds nothing.
        IF allowed IS NOT NULL AND cardinality(chosen) < k AND scoring.first_visit_weight > 0 THEN
            scoring.new_item_cap := least(scoring.new_item_cap::bigint + k - cardinality(chosen), k);
            chosen := within_caps(scoring, candidates || unscored_items(
                scoring, who, allowed, left_out || ARRAY(SELECT c.item_id FROM unnest(candidates) AS c) || CASE WHEN scoring.excludes_seen THEN had END
            ), k);
        END IF;
    END IF;
    RETURN QUERY SELECT * FROM unnest(chosen);
END
$body$;

COMMENT ON FUNCTION recommend_now IS 'A user''s list as of this request. recent is what they did since the run, newest first, and among limits the list to those items.';
