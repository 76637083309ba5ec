-- name: set_up_session
-- For this transaction, fix the settings that change how values are written as text or compared, or would cut it short.
SELECT set_config('TimeZone', 'UTC', true),
       set_config('DateStyle', 'ISO, YMD', true),
       set_config('IntervalStyle', 'postgres', true),
       set_config('extra_float_digits', '3', true),
       set_config('bytea_output', 'hex', true),
       set_config('standard_conforming_strings', 'on', true),
       set_config('idle_in_transaction_session_timeout', '0', true),
       set_config('jit', 'off', true),
       set_config('row_security', 'off', true),
       CASE
           WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', true)
       END;

-- name: obey_row_security
-- Let row-level security hide rows for this transaction. Without this, a policy that would hide rows from us is an
-- error.
SELECT set_config('row_security', 'on', true);

-- name: set_search_path
-- Set the search path for this transaction.
SELECT pg_catalog.set_config('search_path', :path, true);

-- name: stay_while_idle
-- Let the lock's transaction idle for a whole run. The short keepalives free it soon after its host vanishes.
SELECT set_config(
    name,
    CASE name
        WHEN 'tcp_keepalives_idle' THEN '60'
        WHEN 'tcp_keepalives_interval' THEN '10'
        ELSE '0'
    END,
    true
)
FROM pg_settings
WHERE name IN (
    'idle_in_transaction_session_timeout', 'transaction_timeout', 'tcp_keepalives_idle', 'tcp_keepalives_interval'
);

-- name: take_lock
-- Try to take the run lock. The placeholders are its two numbers, which are written in because a query with parameters
-- keeps its snapshot and would hold back VACUUM.
SELECT pg_try_advisory_xact_lock({}, {}), pg_backend_pid(), CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text);

-- name: vacuum_blockers
-- Give all that may still need rows as they were before the transaction `since`, oldest first. Any role can see these
-- columns.
SELECT holder, remedy
FROM (
    SELECT CASE
               WHEN datid IS NULL THEN 'a transaction on the replica that process ' || pid || ' feeds'
               ELSE 'the open transaction of process ' || pid
           END,
           'End that transaction.',
           greatest(age(backend_xmin), age(backend_xid))
    FROM pg_stat_activity
    WHERE coalesce(datname = current_database(), true)
      AND usesysid IS NOT NULL
      AND pid <> pg_backend_pid()
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL
    SELECT 'the replication slot ' || slot_name,
           'Let its replica catch up and end its long transactions, or drop the slot if nothing uses it.',
           age(xmin)
    FROM pg_replication_slots
    UNION ALL
    SELECT 'the prepared transaction ' || quote_literal(gid),
           'Commit it, or roll it back.',
           age(transaction)
    FROM pg_prepared_xacts
    WHERE database = current_database()
) AS found (holder, remedy, age)
WHERE age >= age(CAST(CAST(:since AS xid8) AS xid))
ORDER BY age DESC;

-- name: lock_holder
-- Give the server process that holds the run lock.
SELECT pid
FROM pg_locks
WHERE locktype = 'advisory'
  AND classid = :class_id
  AND objid = :key
  AND objsubid = 2
  AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- name: wait_for_lock
-- Wait for an advisory lock, and hold it until this transaction ends.
SELECT pg_advisory_xact_lock(CAST(:class_id AS integer), CAST(:key AS integer));

-- name: hold_off_migrations
-- Wait for a migration that is under way, and let none start until this transaction ends.
SELECT pg_advisory_xact_lock_shared(CAST(:class_id AS integer), CAST(:key AS integer));

-- name: limit_lock_waits
-- Limit how long this transaction waits for any lock.
SELECT set_config('lock_timeout', :milliseconds, true);

-- name: table_holders
-- Give the other server processes that hold a lock on a relation of a schema.
SELECT DISTINCT pid
FROM pg_locks
JOIN pg_class ON pg_class.oid = relation
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = :name
  AND granted
  AND pid <> pg_backend_pid()
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
ORDER BY pid;

-- name: allow_scans
-- For this transaction, say whether the planner may read whole tables where it has an index.
SELECT set_config('enable_seqscan', :setting, true);

-- name: clock
-- Give the time at this moment, and not at the start of the transaction.
SELECT clock_timestamp();
