-- name: loggable_kinds
-- Give the kinds of event as they were last applied, with those that were removed and may still have rows.
SELECT name, has_table, keep_seconds, is_open FROM loggable_kinds ORDER BY name;

-- name: record_loggable_kind
-- Record a kind of event, and the time if log_event ceases to take it.
INSERT INTO loggable_kinds AS k
VALUES (:name, :has_table, :keep_seconds, :is_open)
ON CONFLICT (name) DO UPDATE
SET has_table = excluded.has_table,
    keep_seconds = excluded.keep_seconds,
    is_open = excluded.is_open,
    closed_at = CASE WHEN excluded.is_open THEN NULL WHEN k.is_open THEN now() ELSE k.closed_at END;

-- name: kinds_logged_lately
-- Give those of some kinds that have had an event within a week.
SELECT name
FROM unnest(CAST(:names AS text[])) AS name
WHERE EXISTS (SELECT FROM event_records WHERE happened_at > now() - interval '7 days' AND kind = name);

-- name: count_clicks
-- Note the clicks among the events whose numbers are above `counted_event` and up to `last_event`, unless their day is
-- final. The events are then worked through that far, and no figure needs their rows.
WITH moved AS (
    UPDATE log_progress SET counted_event = :last_event
)
INSERT INTO click_records (clicked_at, user_id, visitor, placement)
SELECT e.happened_at, e.user_id, e.visitor, e.placement
FROM event_records AS e
WHERE e.event_number > :counted_event
  AND e.event_number <= :last_event
  AND e.placement IS NOT NULL
  AND (
      SELECT d.last_showing
      FROM counted_days AS d
      WHERE d.placement = e.placement AND d.starts_at <= e.happened_at
      ORDER BY d.starts_at DESC
      LIMIT 1
  ) IS NULL;

-- name: delete_old_events
-- Delete a kind's events from before `cutoff`, in seconds since 1970, if they have been worked through.
DELETE FROM event_records
WHERE happened_at < to_timestamp(:cutoff)
  AND kind = :name
  AND event_number <= (SELECT counted_event FROM log_progress);

-- name: delete_events_of_closed_kinds
-- Delete the events of the kinds that log_event has refused for a week. Nobody has put those back, so they were meant
-- to go. The caller must have worked through all events.
WITH closed AS (
    UPDATE loggable_kinds SET closed_at = NULL WHERE closed_at < now() - interval '7 days' RETURNING name
), forgotten AS (
    DELETE FROM loggable_kinds WHERE NOT is_open AND NOT has_table AND closed_at IS NULL
)
DELETE FROM event_records
WHERE EXISTS (TABLE closed) AND kind IN (TABLE closed);

-- name: delete_old_receipts
-- Delete the receipts that no longer keep anything from being logged. A call that is renewing one is not waited for.
DELETE FROM log_receipts
WHERE ctid = ANY (ARRAY(SELECT ctid FROM log_receipts WHERE expires_at < now() FOR UPDATE SKIP LOCKED));
