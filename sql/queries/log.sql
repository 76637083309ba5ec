-- name: log_state
-- Say how far the log has been worked through, how far it goes, and what the ledger has noted.
SELECT counted,
       (SELECT coalesce(max(showing), 0) FROM showing_records) AS last,
       basis, credit_window, trouble, most_rows, rows_basis, night_basis,
       date_part('epoch', purged_until) AS purged_until,
       (SELECT min(shown_at) FROM showing_records) AS oldest,
       clock_timestamp() AS now
FROM log_progress;

-- name: log_writers
-- Give the open transactions that have written to the log. Their rows may have lower numbers than those that can be
-- seen.
SELECT virtualtransaction
FROM pg_locks
WHERE relation = CAST('showing_records' AS regclass)
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND mode = 'RowExclusiveLock'
  AND pid IS DISTINCT FROM pg_backend_pid();

-- name: count_showings
-- Count how often each item was shown, in the showings whose numbers are above `counted` and up to `last`. The log is
-- then worked through that far.
WITH moved AS (
    UPDATE log_progress SET counted = :last
)
INSERT INTO item_showings AS s
SELECT id, count(*)
FROM (
    SELECT unnest(comparable_items(item_ids))
    FROM showing_records
    WHERE showing > :counted AND showing <= :last
) AS shown (id)
WHERE octet_length(CAST(id AS text)) <= 2600
GROUP BY id
ON CONFLICT (item_id) DO UPDATE
SET times = s.times + excluded.times;

-- name: new_quarters
-- Give the quarter hours of the showings whose numbers are above `counted` and up to `last`. Every time zone's day
-- starts on a quarter hour.
SELECT date_bin('15 minutes', shown_at, 'epoch') AS moment, placement, count(*) AS showings
FROM showing_records
WHERE showing > :counted AND showing <= :last
GROUP BY 1, 2
ORDER BY 1, 2;

-- name: recent_audience
-- Give each user's first showing between two times, as one row of two arrays. If `placements` is NULL, all count.
SELECT coalesce(array_agg(CAST(user_id AS text) ORDER BY user_id), '{}') AS users,
       coalesce(array_agg(date_part('epoch', shown_at) ORDER BY user_id), '{}') AS first_shown
FROM (
    SELECT comparable_user(user_id) AS user_id, min(shown_at) AS shown_at
    FROM showing_records
    WHERE shown_at >= to_timestamp(:start)
      AND shown_at < to_timestamp(:stop)
      AND user_id IS NOT NULL
      AND coalesce(placement = ANY (CAST(:placements AS text[])), true)
    GROUP BY 1
) AS first;

-- name: last_day_shown
-- Give the start of the latest day, up to `until`, that had a showing. If `placements` is NULL, all count.
SELECT date_part('epoch', max(starts_at))
FROM counted_days
WHERE starts_at <= to_timestamp(:until)
  AND NOT is_dropped
  AND coalesce(placement = ANY (CAST(:placements AS text[])), true);

-- name: delete_old_showings
-- Delete the showings and the credit of the days that ended by `cutoff`. This drops whole days, and only showings that
-- have been counted. The days' figures are final from then on.
WITH dropped AS (
    UPDATE counted_days
    SET is_dropped = true,
        last_showing = coalesce(last_showing, :last)
    WHERE NOT is_dropped AND ends_at <= :cutoff
), oldest AS (
    SELECT least(min(starts_at), :cutoff) AS kept FROM counted_days WHERE ends_at > :cutoff
), credit AS (
    DELETE FROM credit_records WHERE shown_at < (SELECT kept FROM oldest)
)
DELETE FROM showing_records
WHERE shown_at < (SELECT kept FROM oldest) AND showing <= :last;

-- name: unname_erased_showings
-- Take erased users out of the showings beyond the number `counted`, which were being written during the erasure. Each
-- user's digest is worked out once.
UPDATE showing_records
SET user_id = NULL
WHERE EXISTS (SELECT FROM erased_users)
  AND showing > :counted
  AND user_id = ANY (ARRAY(
      SELECT user_id
      FROM (SELECT DISTINCT user_id FROM showing_records WHERE showing > :counted OFFSET 0) AS shown
      WHERE user_digest(comparable_user(user_id)) IN (SELECT id_digest FROM erased_users)
  ));

-- name: delete_log_of
-- Delete all that the log and the ledger hold of some users, for an erasure. It also reaches the rows of accounts that
-- were merged into these. The days that lose a showing or some credit are counted again by the next run.
WITH shown AS (
    DELETE FROM showing_records
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
    RETURNING shown_at
), entries AS (
    DELETE FROM ledger_entries
    WHERE user_id = ANY (:comparable) OR source_user = ANY (:comparable)
    RETURNING entry, taken_at
), days AS (
    -- The source may still have such a row under another user, so its day is compared again.
    UPDATE ledger_days
    SET fingerprint = NULL
    WHERE source_day IN (SELECT floor(date_part('epoch', taken_at) / 86400) FROM entries)
), credit AS (
    DELETE FROM credit_records
    WHERE user_id = ANY (:comparable) OR entry = ANY (ARRAY(SELECT entry FROM entries))
    RETURNING shown_at
), members AS (
    DELETE FROM experiment_users WHERE user_id = ANY (:comparable)
)
INSERT INTO days_to_count
SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch')
FROM (TABLE shown UNION ALL TABLE credit) AS lost;
