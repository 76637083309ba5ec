-- name: unname_erased_users
-- Take erased users out of the rows that have not been worked through, which were being written during the erasure.
-- Their browsers go with them. Each user's digest is worked out once. The placeholders are showing_records or
-- event_records, its column of numbers, and the column of log_progress that says how far it has been worked through.
UPDATE {table}
SET user_id = NULL,
    visitor = NULL
WHERE EXISTS (SELECT FROM erased_users)
  AND {number} > (SELECT {counted} FROM log_progress)
  AND user_id = ANY (ARRAY(
      SELECT user_id
      FROM (SELECT DISTINCT user_id FROM {table} WHERE {number} > (SELECT {counted} FROM log_progress) OFFSET 0) AS new
      WHERE user_digest(comparable_user(user_id)) IN (SELECT id_digest FROM erased_users)
  ));

-- name: unname_erased_visitors
-- Do the same for erased visitors.
UPDATE {table}
SET visitor = NULL
WHERE EXISTS (SELECT FROM erased_visitors)
  AND {number} > (SELECT {counted} FROM log_progress)
  AND visitor_key(visitor) IN (SELECT e.visitor FROM erased_visitors AS e);

-- name: visitors_in_log
-- Give the keys of the visitors that the log or the ledger has seen with some users.
SELECT DISTINCT visitor
FROM (
    SELECT visitor_key(visitor)
    FROM (
        SELECT user_id, visitor FROM showing_records
        UNION ALL
        SELECT user_id, visitor FROM event_records
        UNION ALL
        SELECT user_id, visitor FROM click_records
    ) AS logged
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
    UNION ALL
    SELECT visitor FROM ledger_entries WHERE user_id = ANY (:comparable) OR source_user = ANY (:comparable)
    UNION ALL
    SELECT visitor FROM log_links WHERE user_id = ANY (:comparable)
) AS seen (visitor)
WHERE visitor IS NOT NULL
ORDER BY visitor;

-- name: delete_log_of
-- Delete all that the log and the ledger hold of some users, for an erasure. It also reaches the rows of accounts that
-- were merged into these. The days that lose any of it are counted again by the next run.
WITH shown AS (
    DELETE FROM showing_records
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
    RETURNING shown_at
), happened AS (
    DELETE FROM event_records
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
), clicked AS (
    DELETE FROM click_records
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
    RETURNING clicked_at
), links AS (
    -- The row stays, so that a browser which they shared does not become the other user's alone.
    UPDATE log_links SET user_id = NULL WHERE user_id = ANY (:comparable) RETURNING visitor
), browsers AS (
    DELETE FROM experiment_visitors WHERE visitor IN (TABLE links)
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
FROM (TABLE shown UNION ALL TABLE credit UNION ALL TABLE clicked) AS lost;

-- name: delete_log_of_visitors
-- Delete all that the log and the ledger hold of some visitors, for an erasure. A row that has a user is that user's,
-- and only loses its visitor. The days that change are counted again by the next run.
WITH shown AS (
    DELETE FROM showing_records
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND user_id IS NULL
    RETURNING shown_at
), shown_to_users AS (
    UPDATE showing_records
    SET visitor = NULL
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND user_id IS NOT NULL
    RETURNING shown_at
), happened AS (
    DELETE FROM event_records
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND user_id IS NULL
), happened_to_users AS (
    UPDATE event_records
    SET visitor = NULL
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND user_id IS NOT NULL
), clicked AS (
    DELETE FROM click_records
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND user_id IS NULL
    RETURNING clicked_at
), clicked_by_users AS (
    UPDATE click_records
    SET visitor = NULL
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND user_id IS NOT NULL
    RETURNING clicked_at
), entries AS (
    DELETE FROM ledger_entries
    WHERE visitor = ANY (CAST(:keys AS bigint[])) AND user_id IS NULL
), entries_of_users AS (
    UPDATE ledger_entries
    SET visitor = NULL
    WHERE visitor = ANY (CAST(:keys AS bigint[])) AND user_id IS NOT NULL
), credit AS (
    DELETE FROM credit_records
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND (was_logged_out OR is_guests)
    RETURNING is_guests
), credit_of_users AS (
    UPDATE credit_records
    SET visitor = NULL
    WHERE visitor_key(visitor) = ANY (CAST(:keys AS bigint[])) AND NOT (was_logged_out OR is_guests)
), credited_anew AS (
    -- A user's row that has lost its showing may have an earlier one. Without a window, all open credit is redone.
    UPDATE log_progress SET credit_window = NULL WHERE EXISTS (SELECT FROM credit WHERE NOT is_guests)
), links AS (
    DELETE FROM log_links WHERE visitor = ANY (CAST(:keys AS bigint[]))
), members AS (
    DELETE FROM experiment_visitors WHERE visitor = ANY (CAST(:keys AS bigint[]))
)
INSERT INTO days_to_count
SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch')
FROM (TABLE shown UNION ALL TABLE shown_to_users UNION ALL TABLE clicked UNION ALL TABLE clicked_by_users) AS lost;

-- name: count_known_visitors
-- Count those of some visitors that an accepted row, the latest events, the log or the ledger has had.
SELECT count(DISTINCT visitor)
FROM (
    SELECT visitor FROM visitor_events
    UNION ALL
    SELECT visitor FROM visitor_links
    UNION ALL
    SELECT visitor FROM today_events
    UNION ALL
    SELECT visitor FROM ledger_entries
    UNION ALL
    SELECT visitor_key(visitor) FROM showing_records
    UNION ALL
    SELECT visitor_key(visitor) FROM event_records
    UNION ALL
    SELECT visitor_key(visitor) FROM click_records
) AS known
WHERE visitor = ANY (CAST(:keys AS bigint[]));
