-- name: log_state
-- Say how far the log has been worked through, how far it goes, and what the ledger has noted.
SELECT counted,
       (SELECT coalesce(max(showing), 0) FROM showing_records) AS last,
       counted_event,
       (SELECT coalesce(max(event_number), 0) FROM event_records) AS last_event,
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
WHERE relation IN (CAST('showing_records' AS regclass), CAST('event_records' AS regclass))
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
-- Give the quarter hours of the showings whose numbers are above `counted` and up to `last`, and likewise of the
-- clicks. Every time zone's day starts on a quarter hour.
SELECT date_bin('15 minutes', at, 'epoch') AS moment,
       placement,
       count(*) FILTER (WHERE NOT is_click) AS showings,
       count(*) FILTER (WHERE is_click) AS clicks
FROM (
    SELECT shown_at, placement, false
    FROM showing_records
    WHERE showing > :counted AND showing <= :last
    UNION ALL
    SELECT happened_at, placement, true
    FROM event_records
    WHERE event_number > :counted_event AND event_number <= :last_event AND placement IS NOT NULL
) AS logged (at, placement, is_click)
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
-- Delete the showings, clicks and credit of the days that ended by `cutoff`. This drops whole days, and only showings
-- that have been counted. The days' figures are final from then on.
WITH dropped AS (
    UPDATE counted_days
    SET is_dropped = true,
        last_showing = coalesce(last_showing, :last)
    WHERE NOT is_dropped AND ends_at <= :cutoff
), oldest AS (
    SELECT least(min(starts_at), :cutoff) AS kept FROM counted_days WHERE ends_at > :cutoff
), credit AS (
    DELETE FROM credit_records WHERE shown_at < (SELECT kept FROM oldest)
), clicked AS (
    DELETE FROM click_records WHERE clicked_at < (SELECT kept FROM oldest)
)
DELETE FROM showing_records
WHERE shown_at < (SELECT kept FROM oldest) AND showing <= :last;
