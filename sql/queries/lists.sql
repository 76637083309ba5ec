-- name: delete_lists
-- Readers with an older snapshot keep seeing them.
WITH users AS (DELETE FROM user_lists WHERE version = ANY (:versions)),
     items AS (DELETE FROM item_lists WHERE version = ANY (:versions)),
     histories AS (DELETE FROM user_histories WHERE version = ANY (:versions)),
     factors AS (DELETE FROM item_factors WHERE version = ANY (:versions)),
     weights AS (DELETE FROM item_weights WHERE version = ANY (:versions)),
     pairs AS (DELETE FROM item_pairs WHERE version = ANY (:versions)),
     scoring AS (DELETE FROM version_scoring WHERE version = ANY (:versions))
DELETE FROM popular_lists WHERE version = ANY (:versions);

-- name: has_leftovers
-- Whether a run that died has copied rows under this number.
SELECT EXISTS (SELECT FROM user_lists WHERE version = :version) OR EXISTS (SELECT FROM item_lists WHERE version = :version)
    OR EXISTS (SELECT FROM user_histories WHERE version = :version) OR EXISTS (SELECT FROM item_weights WHERE version = :version);

-- name: delete_users
-- Returns the ids that had a list.
WITH deleted AS (
    DELETE FROM user_lists
    WHERE version = ANY (:versions) AND (user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable))
    RETURNING user_id
), histories AS (
    DELETE FROM user_histories
    WHERE version = ANY (:versions) AND (user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable))
)
SELECT DISTINCT CAST(user_id AS text) FROM deleted;

-- name: record_scoring
-- The argument is a whole row, as JSON.
INSERT INTO version_scoring SELECT * FROM jsonb_populate_record(CAST(NULL AS version_scoring), CAST(:row AS jsonb));

-- name: recommend
-- What an application would get.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version
FROM recommend(:user, CAST(:k AS integer), version => CAST(:version AS integer));

-- name: list_heads
-- Some users' first entries.
SELECT CAST(user_id AS text), CAST(item_ids[1 : CAST(:depth AS integer)] AS text[]) AS item_ids FROM user_lists
WHERE version = :version AND user_id = ANY (:users) AND cardinality(item_ids) > 0;

-- name: popular_with_similar
-- The most popular items, each beside its most similar ones.
SELECT CAST(popular.item_id AS text), coalesce(CAST(l.item_ids[1 : least(l.shown, 5)] AS text[]), '{}') AS similar
FROM popular_lists AS p CROSS JOIN unnest(p.item_ids[1 : 30]) WITH ORDINALITY AS popular (item_id, rank)
LEFT JOIN item_lists AS l ON l.version = p.version AND l.item_id = popular.item_id
WHERE p.version = :version
ORDER BY popular.rank;

-- name: example_list
-- What somebody would get who has had only these.
SELECT CAST(item_id AS text), CAST(because_item_id AS text)
FROM recommend_now(NULL, :items, k => CAST(:k AS integer), version => CAST(:version AS integer)) ORDER BY rank;

-- name: top_ten_shares
-- For each item, the share of a sample of users who have it in their top ten. Versions get nearly the same sample.
WITH sample AS (
    SELECT item_ids[1 : 10] AS items FROM user_lists
    WHERE version = :version AND user_id = ANY (ARRAY(
        SELECT user_id FROM user_lists WHERE version = :version ORDER BY hashtext(CAST(user_id AS text)) LIMIT 2000
    )) AND cardinality(item_ids) > 0
)
SELECT CAST(item AS text) AS item_id, CAST(count(*) AS float8) / (SELECT count(*) FROM sample) AS share
FROM sample, unnest(items) AS item GROUP BY item ORDER BY 2 DESC, item;

-- name: grant_reader
-- The placeholders are quoted names.
GRANT USAGE ON SCHEMA {schema} TO {role};
GRANT SELECT ON recommendations, similar_items, popular_items, bought_together, model_versions, checks TO {role};
GRANT EXECUTE ON FUNCTION recommend, recommend_for_items, recommend_now, rank_items, recommend_again TO {role};

-- name: compare_ids_by
-- The placeholders are a role, its id type, and an expression of `id`.
CREATE OR REPLACE FUNCTION comparable_{role}(id {type}) RETURNS {type} IMMUTABLE PARALLEL SAFE RETURN {expression};

-- name: compare_id_arrays_by
-- The placeholders are the items' id type, and an expression of `ids`.
CREATE OR REPLACE FUNCTION comparable_items(ids {type}[]) RETURNS {type}[] IMMUTABLE PARALLEL SAFE RETURN {expression};

-- name: index_ids_by
-- Building an index blocks no reader.
CREATE INDEX IF NOT EXISTS {table}_{suffix} ON {table} (version, ({expression}));

-- name: boosts
-- Those that a version was published with, unless they are 1.
SELECT CAST(item_id AS text), boost FROM item_factors WHERE version = :version AND boost <> 1;

-- name: has_spare_room
-- A crash of the server empties it too.
SELECT EXISTS (SELECT FROM spare_room);

-- name: fill_spare_room
-- A page holds 22 of these rows.
INSERT INTO spare_room SELECT 0 FROM generate_series(1, 22 * 256);

-- name: empty_spare_room
-- This returns its pages to the file system, and no reader uses it.
TRUNCATE spare_room;
