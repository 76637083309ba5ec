-- name: loggable_kinds
-- Give the kinds of event as they were last applied, with those that were removed and may still have rows.
SELECT name, has_table, keep_seconds, closed_at IS NULL AS is_open FROM loggable_kinds ORDER BY name;

-- name: record_loggable_kind
-- Record a kind of event. One that log_event no longer takes keeps the time at which that began.
INSERT INTO loggable_kinds AS k
VALUES (:name, :has_table, :keep_seconds, CASE WHEN NOT :is_open THEN now() END)
ON CONFLICT (name) DO UPDATE
SET has_table = excluded.has_table,
    keep_seconds = excluded.keep_seconds,
    closed_at = CASE WHEN NOT :is_open THEN coalesce(k.closed_at, now()) END;

-- name: kinds_logged_lately
-- Give those of some kinds that have had an event within a week.
SELECT name
FROM unnest(CAST(:names AS text[])) AS name
WHERE EXISTS (SELECT FROM event_records WHERE happened_at > now() - interval '7 days' AND kind = name);
