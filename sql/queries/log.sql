-- name: log_state
-- How far the log has been worked through, and how far it goes.
SELECT counted, (SELECT coalesce(max(showing), 0) FROM showing_records) AS last, basis,
       (SELECT min(shown_at) FROM showing_records) AS oldest, now()
FROM log_progress;

-- name: log_writers
-- The open transactions that have written to the log. Their rows may have lower numbers than those that can be seen.
SELECT virtualtransaction FROM pg_locks
WHERE relation = CAST('showing_records' AS regclass) AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid();

-- name: count_showings
-- Those in a range of numbers.
WITH moved AS (UPDATE log_progress SET counted = :last, basis = :basis)
INSERT INTO item_showings AS s
SELECT id, count(*) FROM (SELECT unnest(comparable_items(item_ids)) FROM showing_records WHERE showing > :counted AND showing <= :last) AS shown (id)
WHERE octet_length(CAST(id AS text)) <= 2600 GROUP BY id
ON CONFLICT (item_id) DO UPDATE SET times = s.times + excluded.times;

-- name: note_new_days
-- This notes the days of a range of showings, and gives them as days since 1970. Every time zone's day starts on a quarter hour.
WITH noted AS (
    INSERT INTO days_to_count
    SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch') FROM showing_records WHERE showing > :counted AND showing <= :last
    RETURNING shown_at
)
SELECT DISTINCT CAST(floor(date_part('epoch', shown_at) / 86400) AS integer) FROM noted;

-- name: drop_open_days
-- After an edit, every day that can still change is credited and counted again.
WITH days AS (UPDATE credited_days SET fingerprint = 0) DELETE FROM placement_days WHERE NOT is_final;

-- name: credited_days
-- All of them.
SELECT source_day, fingerprint FROM credited_days;

-- name: drop_credit
-- That of some days of the source.
WITH days AS (DELETE FROM credited_days WHERE source_day = ANY (:days)), dropped AS (
    DELETE FROM credit_records USING unnest(:starts) AS start WHERE taken_at >= start AND taken_at < start + interval '24 hours'
    RETURNING shown_at
)
INSERT INTO days_to_count SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch') FROM dropped;

-- name: credit_rows
-- Each row goes to the last showing of its item to its user within the window. The placeholders are the id types.
INSERT INTO credit_records
SELECT last.shown_at, taken.at, taken.revenue, taken.is_refund, taken.who, taken.item, last.placement
FROM (
    SELECT comparable_user(CAST(who AS {user})) AS who, comparable_item(CAST(item AS {item})) AS item, to_timestamp(seconds) AS at, revenue, is_refund
    FROM unnest(
        CAST(%(users)s AS text[]), CAST(%(items)s AS text[]), CAST(%(seconds)s AS float8[]), CAST(%(revenue)s AS float8[]),
        CAST(%(is_refund)s AS boolean[])
    ) AS given (who, item, seconds, revenue, is_refund)
    OFFSET 0
) AS taken, LATERAL (
    -- OFFSET 0 keeps the planner from walking through all users' showings in the order of their times.
    SELECT * FROM (
        SELECT s.shown_at, s.placement, s.showing FROM showing_records AS s
        WHERE comparable_user(s.user_id) = taken.who AND s.shown_at BETWEEN taken.at - make_interval(secs => %(window)s) AND taken.at
          AND taken.item = ANY (comparable_items(s.item_ids))
        OFFSET 0
    ) AS showings
    ORDER BY shown_at DESC, showing DESC LIMIT 1
) AS last;

-- name: record_credited_days
-- After their rows have been credited.
WITH days AS (INSERT INTO credited_days SELECT * FROM unnest(CAST(:days AS integer[]), CAST(:fingerprints AS bigint[])))
INSERT INTO days_to_count
SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch') FROM unnest(:starts) AS start
JOIN credit_records ON taken_at >= start AND taken_at < start + interval '24 hours';

-- name: take_days_to_count
-- As days of the shop.
WITH taken AS (DELETE FROM days_to_count RETURNING shown_at) SELECT DISTINCT CAST(shown_at AT TIME ZONE :zone AS date) FROM taken;

-- name: drop_day
-- Before it is counted again.
DELETE FROM placement_days WHERE day = :day AND NOT is_final;

-- name: count_day
-- Rows are grouped by user first, so that each user's arm is worked out once.
WITH span AS (
    SELECT CAST(:day AS timestamp) AT TIME ZONE :zone AS start, CAST(CAST(:day AS date) + 1 AS timestamp) AT TIME ZONE :zone AS stop
), facts AS (
    SELECT placement, comparable_user(user_id) AS who, shown_at, 1 AS lists, 0 AS taken, CAST(0 AS float8) AS revenue
    FROM showing_records WHERE shown_at >= (SELECT start FROM span) AND shown_at < (SELECT stop FROM span)
    UNION ALL
    SELECT placement, user_id, shown_at, 0, CAST(NOT is_refund AS integer), revenue
    FROM credit_records WHERE shown_at >= (SELECT start FROM span) AND shown_at < (SELECT stop FROM span)
), by_user AS (
    SELECT f.placement, e.name, who, sum(lists) AS lists, sum(taken) AS taken, sum(revenue) AS revenue
    FROM facts AS f LEFT JOIN experiment_records AS e
      ON f.placement = ANY (e.placements) AND f.shown_at >= e.starts_at AND f.shown_at < e.ends_at AND who IS NOT NULL
    GROUP BY 1, 2, 3
)
INSERT INTO placement_days
SELECT :day, u.placement, u.name, CASE WHEN u.name IS NOT NULL THEN arm_of(e, user_text(who)) END, sum(lists), count(who),
       CASE WHEN :has_time THEN sum(taken) END, CASE WHEN :has_revenue THEN sum(revenue) END
FROM by_user AS u LEFT JOIN experiment_records AS e USING (name)
WHERE u.placement NOT IN (SELECT placement FROM placement_days WHERE day = :day)
GROUP BY 2, 3, 4;

-- name: delete_old_showings
-- This drops whole days, and only once all their showings have been counted. Their figures are final from then on.
WITH oldest AS (
    SELECT date_trunc('day', least(
        now() - make_interval(secs => :keep), (SELECT min(shown_at) FROM (SELECT shown_at FROM showing_records WHERE showing > :last OFFSET 0) AS new)
    ), :zone) AS kept
), closed AS (
    UPDATE placement_days SET is_final = true WHERE NOT is_final AND day < (SELECT CAST(kept AT TIME ZONE :zone AS date) FROM oldest)
), credit AS (
    DELETE FROM credit_records WHERE shown_at < (SELECT kept FROM oldest)
)
DELETE FROM showing_records WHERE shown_at < (SELECT kept FROM oldest);

-- name: delete_log_of
-- For an erasure. The days that lose a showing are counted again by the next run.
WITH showings AS (
    DELETE FROM showing_records WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable) RETURNING shown_at
), credit AS (
    DELETE FROM credit_records WHERE user_id = ANY (:comparable)
), members AS (
    DELETE FROM experiment_users WHERE user_id = ANY (:comparable)
)
INSERT INTO days_to_count SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch') FROM showings;

-- name: delete_erased_results
-- For users who were erased while these rows were being written.
WITH credit AS (DELETE FROM credit_records WHERE encode(sha256(convert_to(user_text(user_id), 'UTF8')), 'hex') = ANY (:digests))
DELETE FROM experiment_users WHERE encode(sha256(convert_to(user_text(user_id), 'UTF8')), 'hex') = ANY (:digests);
