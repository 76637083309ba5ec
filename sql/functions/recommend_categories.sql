-- This gives the categories that a user is likeliest to take from next. docs/method.md explains the score.
--
--   user_id  the user, or NULL for a stranger
--   k        the most categories to give
CREATE OR REPLACE FUNCTION recommend_categories(user_id {{user_id}}, k integer DEFAULT 5)
RETURNS SETOF recommended_category
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 5
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    scoring version_scoring := scoring_of(NULL::integer);
    live integer := scoring.version;
    asker asker_facts := asker_of(scoring, user_id, segment => NULL::text, needs_history => true);
    list personal_lists := asker.list;
    history shared_histories := asker.history;
    added integer[];  -- These are the items that the user has had for the first time since the night.
    had float8;
    counted float8;
    prior float8;  -- Everybody's shares count as this many items of the user's own.
BEGIN
    k := greatest(coalesce(k, 5), 0);
    IF asker.events IS NOT NULL THEN
        asker := with_news(asker, scoring, visited => NULL::integer[]);
        added := ARRAY(SELECT n FROM unnest(asker.taken) AS n WHERE (n = ANY (history.items)) IS NOT TRUE);
    END IF;
    had := coalesce(length(list.chances) / 24, 0);
    counted := had + coalesce(cardinality(added), 0);
    prior := 8 * sqrt(greatest(counted, 1));

    RETURN QUERY
        WITH parts (category_number, part) AS (
            SELECT unnest((
                       SELECT c.categories FROM item_categories AS c WHERE c.version = live AND c.number = own.number
                   )),
                   own.part
            FROM (
                SELECT e.number, (1 + had * e.chance) / 2 AS part FROM history_entries(history, list) AS e
                UNION ALL
                -- A new item counts as much as the others do on average.
                SELECT unnest(added), 1
            ) AS own
            UNION ALL
            (
                SELECT s.category_number, 0
                FROM category_shares AS s
                WHERE s.version = live
                ORDER BY s.share DESC
                FETCH FIRST (k) ROWS WITH TIES
            )
        )
        SELECT (row_number() OVER (ORDER BY own.part + prior * s.share DESC, s.category_number))::integer,
               s.category,
               ((own.part + prior * s.share) / (counted + prior))::real,
               live
        FROM (SELECT p.category_number, sum(p.part) AS part FROM parts AS p GROUP BY 1) AS own,
             LATERAL (
                 SELECT *
                 FROM category_shares AS s
                 WHERE s.version = live AND s.category_number = own.category_number
                 OFFSET 0
             ) AS s
        ORDER BY 1
        LIMIT k;
    IF NOT FOUND AND k > 0 AND live IS NOT NULL THEN
        RAISE EXCEPTION 'version % has no categories', live
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Set publish.categories in ease.toml, and run `ease refresh`.';
    END IF;
END
$body$;

COMMENT ON FUNCTION recommend_categories IS 'The categories that a user is likeliest to take from next.';
