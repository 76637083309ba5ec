-- name: delete_lists
-- Delete the lists of some versions. Readers with an older snapshot keep seeing them.
WITH personal AS (DELETE FROM personal_lists WHERE version = ANY (:versions)),
     similar_ones AS (DELETE FROM similar_lists WHERE version = ANY (:versions)),
     together AS (DELETE FROM together_lists WHERE version = ANY (:versions)),
     substitutes AS (DELETE FROM substitute_lists WHERE version = ANY (:versions)),
     terms AS (DELETE FROM item_terms WHERE version = ANY (:versions)),
     weights AS (DELETE FROM weight_lists WHERE version = ANY (:versions)),
     segments AS (DELETE FROM segment_lists WHERE version = ANY (:versions)),
     shares AS (DELETE FROM category_shares WHERE version = ANY (:versions)),
     categories AS (DELETE FROM item_categories WHERE version = ANY (:versions)),
     interests AS (DELETE FROM interest_lists WHERE version = ANY (:versions)),
     scoring AS (DELETE FROM version_scoring WHERE version = ANY (:versions))
DELETE FROM fallback_lists WHERE version = ANY (:versions);

-- name: delete_own_histories
-- Delete the histories of these versions that no other version shares. It must come before their lists are deleted.
DELETE FROM shared_histories
WHERE history = ANY (ARRAY(
    SELECT history
    FROM personal_lists
    WHERE version = ANY (:versions)
    EXCEPT
    SELECT history
    FROM personal_lists
    WHERE version <> ALL (:versions)
      AND EXISTS (SELECT FROM personal_lists WHERE version = ANY (:versions))
));

-- name: stored_histories
-- Give the keys of all stored histories, as eight bytes each.
SELECT coalesce(string_agg(int8send(history), ''), '') FROM shared_histories;

-- name: has_leftovers
-- Say whether a run that died has copied rows under a version's number.
SELECT EXISTS (SELECT FROM personal_lists WHERE version = :version)
    OR EXISTS (SELECT FROM similar_lists WHERE version = :version)
    OR EXISTS (SELECT FROM interest_lists WHERE version = :version)
    OR EXISTS (SELECT FROM item_terms WHERE version = :version)
    OR EXISTS (SELECT FROM weight_lists WHERE version = :version);

-- name: delete_users
-- Delete some users' lists, histories and interests from some versions, and give the ids that had a list. `users` has
-- the ids as they are spelled, and `comparable` has their comparable forms.
WITH deleted AS (
    DELETE FROM personal_lists
    WHERE version = ANY (:versions)
      AND (user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable))
    RETURNING user_id, history
), histories AS (
    DELETE FROM shared_histories WHERE history = ANY (ARRAY(SELECT history FROM deleted))
), interests AS (
    DELETE FROM interest_lists
    WHERE version = ANY (:versions)
      AND (user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable))
)
SELECT DISTINCT CAST(user_id AS text)
FROM deleted;

-- name: record_scoring
-- Record how a version scores. The argument is a whole row, as JSON.
INSERT INTO version_scoring
SELECT *
FROM jsonb_populate_record(CAST(NULL AS version_scoring), CAST(:row AS jsonb));

-- name: list_heads
-- Give some users' first entries, as the version ranked them, whatever today's rules say.
SELECT CAST(user_id AS text),
       ARRAY(
           SELECT (SELECT CAST(item_id AS text) FROM numbered_items WHERE number = packed_at(items, width, place))
           FROM generate_series(1, least(CAST(:depth AS integer), cardinality(scores))) AS place
       ) AS item_ids
FROM personal_lists
WHERE version = :version
  AND user_id = ANY (:users)
  AND cardinality(scores) > 0;

-- name: sampled_tables
-- Give the first entries of the lists of some users, and of a share of the items, less today's bans. `items` is that
-- share. Hashes choose the items. An item's list is cut short, since few readers look further and its tail comes and
-- goes with the tuned values.
WITH sampled (kind, key, items, width, entries, banned) AS (
    SELECT 'personal',
           CAST(user_id AS text),
           items, width,
           cardinality(scores),
           (SELECT numbers FROM banned_for(comparable_user(l.user_id), may_be_erased => false))
    FROM personal_lists AS l
    WHERE version = :version AND user_id = ANY (:users)
    UNION ALL
    SELECT 'popular', '', items, width, cardinality(scores), '{}'
    FROM fallback_lists
    WHERE version = :version
    UNION ALL
    SELECT kind, CAST(number AS text), items, width, least(cardinality(scores), 15), '{}'
    FROM (
        SELECT 'similar' AS kind, version, number, items, width, scores
        FROM similar_lists
        UNION ALL
        SELECT 'together', version, number, items, width, scores
        FROM together_lists
        UNION ALL
        SELECT 'weights', version, number, targets, width, weights
        FROM weight_lists
    ) AS of_items
    WHERE version = :version
      AND number = ANY (ARRAY(SELECT number FROM numbered_items WHERE hashint4(number) & 16777215 < 16777216 * :items))
)
SELECT kind, key,
       ARRAY(
           SELECT number
           FROM (
               SELECT packed_at(items, width, generate_series(1, least(CAST(:depth AS integer), entries))) AS number
           ) AS e
           WHERE number <> ALL (banned)
       ) AS numbers
FROM (SELECT * FROM sampled OFFSET 0) AS fetched;

-- name: eligible_boosts
-- Give the items that a version could offer when it was made, and their boosts.
SELECT array_agg(number) AS numbers, array_agg(boost) AS boosts
FROM item_terms
JOIN version_scoring USING (version)
WHERE version = :version
  AND standing BETWEEN 1 AND eligible
  AND boost > 0;

-- name: ids_of_numbers
-- Give the ids of some items, in the order in which their numbers were given.
SELECT ARRAY(
    SELECT CAST(item_id AS text)
    FROM unnest(CAST(:numbers AS integer[])) WITH ORDINALITY AS given (number, place)
    JOIN numbered_items USING (number)
    ORDER BY place
);

-- name: lists_before_withdrawals
-- Give the first entries that a sample of users would get, if the `withdrawn` items were still on offer. `users` is the
-- size of the sample.
SELECT CAST(user_id AS text),
       ARRAY(
           SELECT i.number
           FROM generate_series(1, cardinality(l.scores)) AS place,
                LATERAL (
                    SELECT number, is_offered
                    FROM numbered_items
                    WHERE number = packed_at(l.items, l.width, place)
                    OFFSET 0
                ) AS i
           WHERE (i.is_offered OR i.number IN (SELECT unnest(CAST(:withdrawn AS integer[]))))
             AND i.number <> ALL (l.banned)
           LIMIT :depth
       ) AS numbers
FROM (
    SELECT user_id,
           read_whole(items) AS items,
           width, scores,
           (SELECT numbers FROM banned_for(comparable_user(user_id), may_be_erased => false)) AS banned
    FROM personal_lists
    WHERE version = :version
      AND user_id = ANY (ARRAY(
          SELECT user_id
          FROM personal_lists
          WHERE version = :version
          ORDER BY hashtext(CAST(user_id AS text))
          LIMIT :users
      ))
    OFFSET 0
) AS l;

-- name: popular_with_similar
-- Give the most popular items, each beside its most similar ones.
SELECT CAST(popular.item_id AS text),
       ARRAY(
           SELECT CAST(e.item_id AS text)
           FROM similar_lists AS l, shown_entries(l.items, l.width, l.scores, '{}'::integer[]) AS e
           WHERE l.version = p.version AND l.number = popular.number
           LIMIT 5
       ) AS similar
FROM fallback_lists AS p,
     LATERAL (SELECT * FROM shown_entries(p.items, p.width, p.scores, '{}'::integer[]) LIMIT 30) AS popular
WHERE p.version = :version
ORDER BY popular.place;

-- name: example_list
-- Give the list of somebody who has had only the given items.
SELECT CAST(item_id AS text), CAST(because_item_id AS text)
FROM recommend_now({{user NULL}}, {{items :items}}, k => CAST(:k AS integer), version => CAST(:version AS integer))
ORDER BY rank;

-- name: grant_reader
-- Let a role read some views and call some functions. The placeholders are quoted names.
GRANT USAGE ON SCHEMA {schema} TO {role};
GRANT SELECT ON {views} TO {role};
GRANT EXECUTE ON FUNCTION {functions} TO {role};

-- name: compare_ids_by
-- Replace comparable_user or comparable_item. The placeholders are that function, its id type, and an expression of
-- `id`.
CREATE OR REPLACE FUNCTION {function}(id {type}) RETURNS {type} IMMUTABLE PARALLEL SAFE RETURN {expression};

-- name: compare_id_arrays_by
-- Replace comparable_items. The placeholders are the items' id type, and an expression of `ids`.
CREATE OR REPLACE FUNCTION comparable_items(ids {type}[]) RETURNS {type}[] IMMUTABLE PARALLEL SAFE RETURN {expression};

-- name: index_ids_by
-- Index a table by the comparable form of its ids. Building an index blocks no reader.
CREATE INDEX IF NOT EXISTS {index} ON {table} ({columns});

-- name: comparable_user_body
-- Give the body of comparable_user. It is RETURN and an expression of `id`.
SELECT pg_get_function_sqlbody(CAST(CAST('comparable_user' AS regproc) AS oid));

-- name: boosts
-- Give the boosts that a version ranked its items with, unless they are 1.
SELECT CAST(item_id AS text), boost
FROM item_terms
JOIN numbered_items USING (number)
WHERE version = :version AND boost <> 1 AND standing > 0;

-- name: left_out_of
-- Give the items that were not eligible when a version was made, and those that one user is banned from.
SELECT CAST(item_id AS text), standing > eligible AS is_for_all
FROM item_terms
JOIN version_scoring USING (version)
JOIN numbered_items USING (number)
WHERE version = :version
  AND (
      standing > eligible
      OR number IN (SELECT number FROM banned_pairs WHERE comparable_user(user_id) = comparable_user({{user :user}}))
  );

-- name: has_spare_room
-- Say whether the reserve of disk space is set aside. A crash of the server empties it.
SELECT EXISTS (SELECT FROM spare_room);

-- name: fill_spare_room
-- Set aside a reserve of 256 pages of disk space. A page holds 22 of these rows.
INSERT INTO spare_room SELECT 0 FROM generate_series(1, 22 * 256);

-- name: empty_spare_room
-- Return the reserve of disk space to the file system. No reader uses its table.
TRUNCATE spare_room;

-- name: top_ten_shares
-- Give each item's share of the top tens of a sample of users, as the version ranked them, whatever today's rules say.
-- `users` is the size of the sample.
WITH lists AS (
    SELECT items, width, least(cardinality(scores), 10) AS size
    FROM personal_lists
    WHERE version = :version
      AND cardinality(scores) > 0
      AND user_id = ANY (ARRAY(
          SELECT user_id
          FROM personal_lists
          WHERE version = :version
          ORDER BY hashtext(CAST(user_id AS text))
          LIMIT :users
      ))
), counts AS (
    SELECT number, count(*)
    FROM (SELECT packed_at(items, width, generate_series(1, size)) AS number FROM lists) AS entries
    GROUP BY 1
)
SELECT CAST(item_id AS text),
       CAST(count AS float8) / (SELECT count(*) FROM lists) AS share,
       is_offered
FROM counts, LATERAL (SELECT * FROM numbered_items AS i WHERE i.number = counts.number OFFSET 0) AS item
ORDER BY share DESC, item.item_id;
