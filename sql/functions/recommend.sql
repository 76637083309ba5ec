-- The night's list for one user. It is the quickest function, since it reads one row and scores nothing.
CREATE OR REPLACE FUNCTION recommend(
    user_id {{user_id}}, k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan AS $body$
DECLARE
    list user_lists;
    filled integer := 0;
BEGIN
    k := coalesce(k, 10);
    exclude := comparable_items(exclude);
    IF version IS NOT NULL THEN
        version := readable_version(version);
    END IF;
    -- An argument brings its column's collation with it, under which our indexes would not apply.
    SELECT * INTO list FROM user_lists AS l
    WHERE l.version = coalesce(recommend.version, (SELECT v.version FROM live_version AS v))
      AND comparable_user(l.user_id) = comparable_user(recommend.user_id){{user_id_collation}};
    FOR place IN 1 .. coalesce(cardinality(list.item_ids), 0) LOOP
        EXIT WHEN filled >= k;
        CONTINUE WHEN comparable_item(list.item_ids[place]) = ANY (exclude);
        filled := filled + 1;
        RETURN NEXT ROW(
            filled, list.item_ids[place], list.scores[place], 'personal', list.because_item_ids[place], list.version
        )::recommended_item;
    END LOOP;
    -- A user who is unknown, or whose list is short, gets popular items.
    IF filled < k THEN
        RETURN QUERY SELECT * FROM popular_fill(
            recommend.version, filled, k, comparable_items(list.item_ids) || exclude, list.blocked_popular_ranks
        );
    END IF;
END
$body$;

COMMENT ON FUNCTION recommend IS 'A user''s top k, filled up from popular items. Works for unknown users.';
