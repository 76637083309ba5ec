-- Ids are compared through these three. The planner inlines them, so they cost nothing while they return what they get.
-- A run replaces them if the source takes several spellings for one id, as citext does.

CREATE FUNCTION comparable_user(id {{user_id}}) RETURNS {{user_id}} IMMUTABLE PARALLEL SAFE RETURN id;
CREATE FUNCTION comparable_item(id {{item_id}}) RETURNS {{item_id}} IMMUTABLE PARALLEL SAFE RETURN id;
CREATE FUNCTION comparable_items(ids {{item_id}}[]) RETURNS {{item_id}}[] IMMUTABLE PARALLEL SAFE RETURN ids;

COMMENT ON FUNCTION comparable_user IS 'Internal: the same value for every spelling of a user''s id.';
COMMENT ON FUNCTION comparable_item IS 'Internal: the same value for every spelling of an item''s id.';
COMMENT ON FUNCTION comparable_items IS 'Internal: comparable_item, for an array.';
REVOKE ALL ON FUNCTION comparable_user, comparable_item, comparable_items FROM PUBLIC;

-- An argument brings its column's collation with it, under which our indexes would not apply.

CREATE OR REPLACE FUNCTION popular_fill(wanted integer, filled integer, k integer, left_out {{item_id}}[], blocked_ranks integer[])
RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
DECLARE
    popular popular_lists;
BEGIN
    SELECT * INTO popular FROM popular_lists WHERE version = coalesce(wanted, (SELECT version FROM live_version));
    FOR place IN 1 .. coalesce(cardinality(popular.item_ids), 0) LOOP
        EXIT WHEN filled >= k;
        CONTINUE WHEN comparable_item(popular.item_ids[place]) = ANY (left_out) OR place = ANY (blocked_ranks);
        filled := filled + 1;
        RETURN NEXT ROW(
            filled, popular.item_ids[place], popular.scores[place], 'popular', NULL, popular.version
        )::recommended_item;
    END LOOP;
END
$body$;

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
    IF filled < k THEN
        RETURN QUERY SELECT * FROM popular_fill(
            recommend.version, filled, k, comparable_items(list.item_ids) || exclude, list.blocked_popular_ranks
        );
    END IF;
END
$body$;

CREATE OR REPLACE FUNCTION recommend_for_items(
    item_ids {{item_id}}[], k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan AS $body$
DECLARE
    wanted integer := CASE WHEN version IS NULL THEN (SELECT v.version FROM live_version AS v)
                           ELSE readable_version(version) END;
    given {{item_id}}[] := comparable_items(item_ids);
    left_out {{item_id}}[] := array_remove(given || comparable_items(exclude), NULL);
    entry recommended_item;
    filled integer := 0;
BEGIN
    k := greatest(coalesce(k, 10), 0);
    FOR entry IN
        WITH basket AS MATERIALIZED (
            SELECT l.item_id, l.item_ids, l.scores FROM item_lists AS l
            WHERE l.version = wanted AND comparable_item(l.item_id) = ANY (given{{item_id_collation}})
        ), best AS (
            SELECT w.item_id, sum(w.score::float8)::real AS score, max(w.score) AS largest
            FROM (SELECT unnest(b.item_ids) AS item_id, unnest(b.scores) AS score FROM basket AS b) AS w
            GROUP BY w.item_id
            HAVING comparable_item(w.item_id) <> ALL (left_out)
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
        left_out := left_out || comparable_item(entry.item_id);
        RETURN NEXT entry;
    END LOOP;
    IF filled < k THEN
        RETURN QUERY SELECT * FROM popular_fill(wanted, filled, k, left_out, NULL);
    END IF;
END
$body$;
