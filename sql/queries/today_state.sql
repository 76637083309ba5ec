-- name: lock_today
-- Lock the row of today_state, and then lift the limit on waiting that was set for this.
SELECT FROM today_state FOR UPDATE;
SET LOCAL lock_timeout TO DEFAULT;

-- name: end_writing_readers
-- End the connections of the readers that are writing. Whoever else locks today_state takes the turn CHOOSING first, so
-- the holder of that turn meets only readers. Other roles' and other programs' connections are left alone.
SELECT pg_terminate_backend(pid)
FROM pg_stat_activity
WHERE pid <> pg_backend_pid()
  AND datname = current_database()
  AND usename = session_user
  AND application_name = current_setting('application_name')
  AND pid IN (
      SELECT pid
      FROM pg_locks
      WHERE relation = to_regclass(:table) AND mode IN ('RowShareLock', 'RowExclusiveLock')
  );

-- name: begin_generation
-- Make every reader compare today_events with the origins again. This locks the row of today_state.
UPDATE today_state SET generation = generation + 1;

-- name: delete_untrue_today
-- Delete everybody's terms, and the rows that are refused. The source's since the live version stay, and only keep
-- their items from their own person. A row that changes gets another hash, so that a reader fetches it again.
WITH trend AS (DELETE FROM today_trend),
pairs AS (DELETE FROM today_pairs),
night AS (SELECT (SELECT night_clock FROM live_version JOIN version_scoring USING (version)) AS clock),
only_seen AS (
    UPDATE today_events
    SET kind = '(seen)',
        row_hash = ~row_hash
    WHERE seconds <= (SELECT refused_until FROM today_state)
      AND origin = 'source' AND seconds + vagueness > (SELECT clock FROM night) AND kind = ''
)
DELETE FROM today_events
WHERE seconds <= (SELECT refused_until FROM today_state)
  AND (origin = 'source' AND seconds + vagueness > (SELECT clock FROM night)) IS NOT TRUE;

-- name: delete_today_before
-- Delete the latest events up to a time, or all of them if that is NULL.
DELETE FROM today_events WHERE seconds < coalesce(CAST(:seconds AS float8), 'Infinity');

-- name: delete_abandoned_today
-- Delete all of the latest events if no reader has written for two days. One that runs writes after every night.
DELETE FROM today_events WHERE NOT EXISTS (SELECT FROM today_cursors WHERE written_at > now() - interval '2 days');

-- name: refuse_rows
-- Keep out the rows up to a time, which a trained version has read.
UPDATE today_state
SET refused_until = greatest(refused_until, CAST(:until AS float8)),
    refused_version = greatest(refused_version, CAST(:version AS integer));

-- name: accept_rows
-- Let the refused rows count again, unless a later version than this trained one has read some. NULL accepts them all.
UPDATE today_state
SET refused_until = refused_days_until,
    refused_version = NULL
WHERE coalesce(refused_version <= CAST(:version AS integer), true);

-- name: refuse_days
-- Record how far a night has read the last day that is refused for a kind of event, or that none is.
UPDATE today_state
SET refused_days_until = CAST(:until AS float8),
    refused_until = greatest(refused_until, CAST(:until AS float8));

-- name: refuse_days_of_version
-- Also keep out the days that a trained version's night refused. A dry run has recorded them nowhere else.
UPDATE today_state AS s
SET refused_days_until = greatest(s.refused_days_until, v.refused_days_until),
    refused_until = greatest(s.refused_until, v.refused_days_until)
FROM version_records AS v
WHERE v.version = :version;

-- name: record_refused_days
-- Record with a version how far its night has read the last day that it refused for a kind of event.
UPDATE version_records SET refused_days_until = :until WHERE version = :version;

-- name: live_rows
-- Give the trained version that the live one comes from, and the newest time among its rows. An earlier release did not
-- record that time, but no row is later than the training.
SELECT trained_as, coalesce(night_clock, date_part('epoch', trained_at)) AS newest
FROM live_version
JOIN version_records USING (version)
LEFT JOIN version_scoring USING (version);

-- name: switch_today
-- Say whether everybody's events may move the lists.
UPDATE today_state SET is_on = :is_on;

-- name: today_switches
-- Say which of the latest events may count.
SELECT is_on, refused_until, refused_days_until, refused_version,
       (
           SELECT CASE WHEN r.was_rolled_back THEN 'rolled back' ELSE nullif(r.status, 'published') END
           FROM version_records AS r
           WHERE r.version = refused_version
       ) AS verdict,
       (SELECT coalesce(max(vagueness), 0) FROM today_cursors) AS vagueness,
       (SELECT night_clock FROM live_version JOIN version_scoring USING (version))
FROM today_state;

-- name: visitors_of_today
-- Give the visitors that the latest events have seen with some users. `comparable` has the comparable forms of their
-- ids.
SELECT DISTINCT visitor FROM today_events WHERE user_id = ANY (:comparable) AND visitor IS NOT NULL;

-- name: delete_today_of_users
-- Delete some users' latest events, also those that they had as guests under the same ids. `guests` has them as text.
DELETE FROM today_events
WHERE user_id = ANY (:comparable)
   OR guest = ANY (ARRAY(SELECT visitor_key(id) FROM unnest(CAST(:guests AS text[])) AS id));

-- name: delete_today_of_visitors
-- Delete some visitors' latest events and logins. An event that has a user is that user's, and only loses its visitor.
WITH of_users AS (
    UPDATE today_events
    SET visitor = NULL
    WHERE visitor = ANY (CAST(:keys AS bigint[])) AND user_id IS NOT NULL AND item_id IS NOT NULL
)
DELETE FROM today_events WHERE visitor = ANY (CAST(:keys AS bigint[])) AND (user_id IS NULL OR item_id IS NULL);

-- name: today_troubles
-- Give what is wrong with the reading of today's events, or was until lately.
SELECT name, detail, has_passed, date_part('epoch', now() - found_at) AS seconds FROM today_troubles ORDER BY name;

-- name: reword_today_trouble
-- Replace what a person is told of one of those troubles.
UPDATE today_troubles SET detail = :detail WHERE name = :name AND detail <> :detail;

-- name: record_today_trouble
-- Record a trouble. One that comes back before the webhook has heard of its end is no news.
INSERT INTO today_troubles AS t (name, detail)
VALUES (:name, :detail)
ON CONFLICT (name) DO UPDATE
SET detail = excluded.detail,
    has_passed = false;

-- name: end_today_troubles
-- Note that some troubles are over. One that the webhook has never heard of just goes.
WITH unsent AS (DELETE FROM today_troubles WHERE name = ANY (:names) AND NOT is_sent)
UPDATE today_troubles SET has_passed = true WHERE name = ANY (:names) AND is_sent;

-- name: untold_today_troubles
-- Lock and give the troubles whose beginning or end the webhook has not heard of, unless somebody is telling it.
SELECT name, detail, has_passed
FROM today_troubles
WHERE has_passed OR NOT is_sent
ORDER BY name
FOR UPDATE SKIP LOCKED;

-- name: mark_today_troubles_sent
-- Note that the webhook has been told of some troubles.
UPDATE today_troubles SET is_sent = true WHERE name = ANY (:names);

-- name: delete_today_troubles
-- Forget some troubles.
DELETE FROM today_troubles WHERE name = ANY (:names);
