-- The functions are STABLE, so all the statements of one call see one snapshot, and one version.
-- The public two run as their owner, so that readers need no grant on the tables.

CREATE TYPE recommended_item AS (
    rank integer, item_id {{item_id}}, score real, source text, because_item_id {{item_id}}, version integer
);

CREATE FUNCTION readable_version(wanted integer) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
BEGIN
    IF NOT EXISTS (SELECT FROM popular_lists WHERE version = wanted) THEN
        RAISE EXCEPTION 'version % has no lists', wanted USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Choose one that is_kept in model_versions, or pass NULL for the live one.';
    END IF;
    RETURN wanted;
END
$body$;

CREATE FUNCTION popular_fill(wanted integer, filled integer, k integer, left_out {{item_id}}[], blocked_ranks integer[])
RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
DECLARE
    popular popular_lists;
BEGIN
    SELECT * INTO popular FROM popular_lists WHERE version = coalesce(wanted, (SELECT version FROM live_version));
    FOR place IN 1 .. coalesce(cardinality(popular.item_ids), 0) LOOP
        EXIT WHEN filled >= k;
        CONTINUE WHEN popular.item_ids[place] = ANY (left_out) OR place = ANY (blocked_ranks);
        filled := filled + 1;
        RETURN NEXT ROW(
            filled, popular.item_ids[place], popular.scores[place], 'popular', NULL, popular.version
        )::recommended_item;
    END LOOP;
END
$body$;

CREATE FUNCTION recommend(
    user_id {{user_id}}, k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan AS $body$
DECLARE
    list user_lists;
    filled integer := 0;
BEGIN
    k := coalesce(k, 10);
    IF version IS NOT NULL THEN
        version := readable_version(version);
    END IF;
    SELECT * INTO list FROM user_lists AS l
    WHERE l.version = coalesce(recommend.version, (SELECT v.version FROM live_version AS v))
      AND l.user_id = recommend.user_id;
    FOR place IN 1 .. coalesce(cardinality(list.item_ids), 0) LOOP
        EXIT WHEN filled >= k;
        CONTINUE WHEN list.item_ids[place] = ANY (exclude);
        filled := filled + 1;
        RETURN NEXT ROW(
            filled, list.item_ids[place], list.scores[place], 'personal', list.because_item_ids[place], list.version
        )::recommended_item;
    END LOOP;
    IF filled < k THEN
        RETURN QUERY SELECT * FROM popular_fill(
            recommend.version, filled, k, list.item_ids || exclude, list.blocked_popular_ranks
        );
    END IF;
END
$body$;

CREATE FUNCTION recommend_for_items(
    item_ids {{item_id}}[], k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan AS $body$
DECLARE
    wanted integer := CASE WHEN version IS NULL THEN (SELECT v.version FROM live_version AS v)
                           ELSE readable_version(version) END;
    left_out {{item_id}}[] := array_remove(item_ids || exclude, NULL);
    entry recommended_item;
    filled integer := 0;
BEGIN
    k := greatest(coalesce(k, 10), 0);
    FOR entry IN
        WITH basket AS MATERIALIZED (
            SELECT l.item_id, l.item_ids, l.scores FROM item_lists AS l
            WHERE l.version = wanted AND l.item_id = ANY (recommend_for_items.item_ids)
        ), best AS (
            SELECT w.item_id, sum(w.score::float8)::real AS score, max(w.score) AS largest
            FROM (SELECT unnest(b.item_ids) AS item_id, unnest(b.scores) AS score FROM basket AS b) AS w
            GROUP BY w.item_id
            HAVING w.item_id <> ALL (left_out)
            ORDER BY 2 DESC, 1
            LIMIT k
        )
        SELECT 0, best.item_id, best.score, 'personal', (
            SELECT b.item_id FROM basket AS b
            WHERE b.scores[array_position(b.item_ids, best.item_id)] = best.largest
            ORDER BY b.item_id LIMIT 1
        ), wanted
        FROM best ORDER BY best.score DESC, best.item_id
    LOOP
        filled := filled + 1;
        entry.rank := filled;
        left_out := left_out || entry.item_id;
        RETURN NEXT entry;
    END LOOP;
    IF filled < k THEN
        RETURN QUERY SELECT * FROM popular_fill(wanted, filled, k, left_out, NULL);
    END IF;
END
$body$;

REVOKE ALL ON FUNCTION readable_version, popular_fill, recommend, recommend_for_items FROM PUBLIC;
