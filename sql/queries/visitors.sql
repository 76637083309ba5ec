-- name: has_visitors
-- Say whether a night has left anything of visitors in our tables.
SELECT EXISTS (SELECT FROM visitor_days) OR EXISTS (SELECT FROM visitor_links);

-- name: stored_links
-- Give every link, with its times in microseconds since 1970.
SELECT visitor,
       CAST(user_id AS text) AS user_id,
       CAST(date_part('epoch', first_at) * 1e6 AS bigint) AS first_at,
       CAST(date_part('epoch', last_at) * 1e6 AS bigint) AS last_at,
       CAST(CAST(has_joined AS integer) AS bigint) AS has_joined
FROM visitor_links;

-- name: delete_links
-- Delete all links of some visitors.
DELETE FROM visitor_links WHERE visitor IN (SELECT unnest(CAST(:visitors AS bigint[])));

-- name: visitor_days
-- Give the mark of each day that visitor_events holds.
SELECT kind, day, mark FROM visitor_days;

-- name: delete_visitor_day
-- Delete one day of one kind, with its mark.
WITH marks AS (DELETE FROM visitor_days WHERE kind = :kind AND day = :day)
DELETE FROM visitor_events WHERE kind = :kind AND day = :day;

-- name: record_visitor_day
-- Record the mark of a day that has been written.
INSERT INTO visitor_days (kind, day, mark) VALUES (:kind, :day, :mark);

-- name: item_type_oid
-- Give the number of the items' type, which an array in COPY's binary format must name.
SELECT CAST(CAST(pg_typeof({{item NULL}}) AS oid) AS bigint);

-- name: visitors_of_users
-- Give the visitors that some users have been seen with. `comparable` has the comparable forms of their ids.
-- The links have an earlier form until the first run after the source has changed how it compares ids.
SELECT visitor FROM visitor_links WHERE comparable_user(user_id) = ANY (:comparable)
UNION
SELECT visitor FROM version_links WHERE comparable_user(user_id) = ANY (:comparable);

-- name: visitors_of_many
-- Of some visitors, give those that have been seen with more than `most` users.
SELECT visitor
FROM (
    SELECT visitor, user_id FROM visitor_links
    UNION
    SELECT visitor, user_id FROM version_links
    UNION
    SELECT visitor, user_id FROM log_links
    UNION
    SELECT visitor, user_id FROM today_events WHERE user_id IS NOT NULL
) AS seen
WHERE visitor = ANY (CAST(:visitors AS bigint[]))
GROUP BY visitor
HAVING count(*) > :most;

-- name: delete_links_of_users
-- Delete the links of some users. `comparable` has the comparable forms of their ids.
WITH of_versions AS (DELETE FROM version_links WHERE comparable_user(user_id) = ANY (:comparable))
DELETE FROM visitor_links WHERE comparable_user(user_id) = ANY (:comparable);

-- name: keys_of_visitors
-- Give the key of each visitor's id.
SELECT DISTINCT visitor_key(id) FROM unnest(CAST(:ids AS text[])) AS id;

-- name: erase_visitors
-- Delete some visitors' events and links, and keep them out of later runs. It gives how many were not erased before.
WITH events AS (
    DELETE FROM visitor_events WHERE visitor = ANY (CAST(:visitors AS bigint[]))
), links AS (
    DELETE FROM visitor_links WHERE visitor = ANY (CAST(:visitors AS bigint[]))
), of_versions AS (
    DELETE FROM version_links WHERE visitor = ANY (CAST(:visitors AS bigint[]))
), recorded AS (
    INSERT INTO erased_visitors SELECT unnest(CAST(:visitors AS bigint[])) ON CONFLICT DO NOTHING RETURNING visitor
)
SELECT count(*) FROM recorded;

-- name: users_joined_by
-- Give the users who have been given rows of some visitors.
SELECT CAST(user_id AS text) FROM visitor_links WHERE visitor = ANY (CAST(:visitors AS bigint[])) AND has_joined
UNION
SELECT CAST(user_id AS text) FROM version_links WHERE visitor = ANY (CAST(:visitors AS bigint[])) AND has_joined;

-- name: users_to_rebuild
-- Give the users whom the artifacts may hold with an erased visitor's rows.
SELECT CAST(user_id AS text) FROM users_to_rebuild;

-- name: note_users_to_rebuild
-- Note some of those users. `comparable` has the comparable forms of their ids.
INSERT INTO users_to_rebuild
SELECT unnest(coalesce(:comparable, ARRAY[{{user NULL}}]))
ON CONFLICT DO NOTHING;

-- name: drop_users_to_rebuild
-- Drop the notes on some users, whom the artifacts have lost or are about to.
DELETE FROM users_to_rebuild WHERE user_id = ANY (:comparable);

-- name: begin_erasure
-- Mark an erasure as unfinished. It is of visitors alone only if no unfinished one of users came before it.
UPDATE installation
SET erases_only_visitors = :only_visitors AND (erases_only_visitors OR NOT has_unfinished_erasure),
    has_unfinished_erasure = true;

-- name: erases_only_visitors
-- Say whether the latest erasure spares the interaction store from being read anew.
SELECT erases_only_visitors FROM installation;

-- name: has_erased_visitors
-- Say whether another schema has a table of erased visitors that we may read. One of an earlier release has none.
SELECT coalesce(has_table_privilege(to_regclass(quote_ident(:schema) || '.erased_visitors'), 'SELECT'), false);
