-- name: log_state
-- How far the log has been worked through, and how far it goes.
SELECT counted, (SELECT coalesce(max(showing), 0) FROM showing_records) AS last FROM log_progress;

-- name: log_writers
-- The open transactions that have written to the log. Their rows may have lower numbers than those that can be seen.
SELECT virtualtransaction FROM pg_locks
WHERE relation = CAST('showing_records' AS regclass) AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid();

-- name: count_showings
-- Those in a range of numbers.
WITH moved AS (UPDATE log_progress SET counted = :last)
INSERT INTO item_showings AS s
SELECT id, count(*) FROM (SELECT unnest(comparable_items(item_ids)) FROM showing_records WHERE showing > :counted AND showing <= :last) AS shown (id)
WHERE octet_length(CAST(id AS text)) <= 2600 GROUP BY id
ON CONFLICT (item_id) DO UPDATE SET times = s.times + excluded.times;

-- name: delete_old_showings
-- Only those that have been counted.
DELETE FROM showing_records WHERE shown_at < now() - make_interval(secs => :keep) AND showing <= (SELECT counted FROM log_progress);

-- name: delete_log_of
-- For an erasure.
DELETE FROM showing_records WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable);
