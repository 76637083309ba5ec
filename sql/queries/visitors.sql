-- name: has_visitors
-- Say whether a night has left anything of visitors in our tables.
SELECT EXISTS (SELECT FROM visitor_days) OR EXISTS (SELECT FROM visitor_links);

-- name: stored_links
-- Give every link, with its times in microseconds since 1970.
SELECT visitor,
       CAST(user_id AS text) AS user_id,
       CAST(date_part('epoch', first_at) * 1e6 AS bigint) AS first_at,
       CAST(date_part('epoch', last_at) * 1e6 AS bigint) AS last_at,
       kind,
       CAST(CAST(has_joined AS integer) AS bigint) AS has_joined
FROM visitor_links;

-- name: oldest_showing_beside_visitors
-- Give the time of the oldest showing in seconds since 1970, or NULL if no showing has a visitor.
SELECT date_part('epoch', (SELECT min(shown_at) FROM showing_records))
WHERE (SELECT min(visitor) FROM showing_records WHERE visitor IS NOT NULL) IS NOT NULL;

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
SELECT DISTINCT visitor FROM visitor_links WHERE user_id = ANY (:comparable);

-- name: visitors_of_many
-- Of some visitors, give those that have been seen with more than `most` users.
SELECT visitor
FROM visitor_links
WHERE visitor = ANY (CAST(:visitors AS bigint[]))
GROUP BY visitor
HAVING count(*) > :most;

-- name: delete_links_of_users
-- Delete the links of some users. `comparable` has the comparable forms of their ids.
DELETE FROM visitor_links WHERE user_id = ANY (:comparable);

-- name: keys_of_visitors
-- Give the key of each visitor's id.
SELECT DISTINCT visitor_key(id) FROM unnest(CAST(:ids AS text[])) AS id;

-- name: erase_visitors
-- Delete some visitors' events and links, and keep them out of later runs. It gives how many were not erased before.
WITH events AS (
    DELETE FROM visitor_events WHERE visitor = ANY (CAST(:visitors AS bigint[]))
), links AS (
    DELETE FROM visitor_links WHERE visitor = ANY (CAST(:visitors AS bigint[]))
), recorded AS (
    INSERT INTO erased_visitors SELECT unnest(CAST(:visitors AS bigint[])) ON CONFLICT DO NOTHING RETURNING visitor
)
SELECT count(*) FROM recorded;
