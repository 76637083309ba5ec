-- name: limit_reading
-- Keep a reading of an origin from waiting long for a lock, from running without end, and from taking several cores.
-- A shorter limit of the role's own stays.
SELECT set_config('lock_timeout', '1s', true),
       set_config('max_parallel_workers_per_gather', '0', true),
       CASE
           WHEN CAST(current_setting('statement_timeout') AS interval) NOT BETWEEN '1 ms' AND '10 min'
           THEN set_config('statement_timeout', '10min', true)
       END;

-- name: open_transactions
-- Give the time, and name the other transactions that are open. Any role can see them.
-- A replica does not list its primary's, but it knows the oldest of them.
SELECT date_part('epoch', now()),
       CASE
           WHEN pg_is_in_recovery() THEN ARRAY(
               SELECT CAST(pg_snapshot_xmin(s) AS text)
               FROM pg_current_snapshot() AS s
               WHERE pg_snapshot_xmin(s) < pg_snapshot_xmax(s)
           )
           ELSE ARRAY(
               SELECT DISTINCT virtualtransaction
               FROM pg_catalog.pg_locks
               WHERE locktype IN ('virtualxid', 'transactionid') AND pid IS DISTINCT FROM pg_backend_pid()
           )
       END;

-- name: table_to_index
-- Give the full name of the table that a table or a partition belongs to, and whether that is partitioned.
SELECT quote_ident(of_root.nspname) || '.' || quote_ident(root.relname), root.relkind = 'p'
FROM pg_catalog.pg_class AS scanned
JOIN pg_catalog.pg_namespace AS of_scanned ON of_scanned.oid = scanned.relnamespace
JOIN pg_catalog.pg_class AS root ON root.oid = coalesce(pg_partition_root(scanned.oid), scanned.oid)
JOIN pg_catalog.pg_namespace AS of_root ON of_root.oid = root.relnamespace
WHERE of_scanned.nspname = %s AND scanned.relname = %s;

-- name: take_readers_turn
-- Wait for a migration that is under way, and then for another reader's reading. It takes no transaction id.
SELECT set_config('lock_timeout', '15min', true),
       pg_advisory_xact_lock_shared(CAST(:migrating AS integer), CAST(:key AS integer)),
       pg_advisory_xact_lock(CAST(:reading AS integer), CAST(:key AS integer));

-- name: state_for_reader
-- Give all that a reader must notice a change of.
SELECT s.generation, s.is_on, s.refused_until, s.writes, s.settled_generation, s.churn,
       l.version AS live_number,
       l.is_held,
       (SELECT v.night_clock FROM version_scoring AS v WHERE v.version = l.version) AS night_clock,
       (SELECT v.late_since FROM version_scoring AS v WHERE v.version = l.version) AS late_since,
       (
           SELECT v.version
           FROM version_scoring AS v
           JOIN version_records AS r USING (version)
           WHERE v.trend_gain IS NOT NULL AND (
               v.version = l.version
               OR v.version = ANY (CAST((SELECT pinned FROM installation) AS integer[]))
               OR (r.variant <> '' AND v.version = variant_version(r.variant))
           )
           ORDER BY v.version = l.version DESC, v.version DESC
           LIMIT 1
       ) AS terms_number,
       (SELECT version_num FROM ease_schema_version) AS revision
FROM today_state AS s
CROSS JOIN live_version AS l;

-- name: begin_readers_write
-- Lock the state's row, unless somebody else has written since the reader looked. A reader that hangs loses the lock.
UPDATE today_state
SET writes = writes + 1,
    settled_generation = CASE WHEN :is_last THEN generation END,
    churn = :churn
WHERE generation = :generation AND writes = :writes
RETURNING set_config('idle_in_transaction_session_timeout', '1min', true);

-- name: unsettle_terms
-- Note that everybody's terms must be written again, also if nothing is new.
UPDATE today_state SET settled_generation = NULL;

-- name: stored_cursors
-- Give every origin's cursor, and how many seconds ago it was written.
SELECT origin, basis, oldest, crowded_until, newest, newest_rows, vagueness, pause,
       date_part('epoch', now() - written_at) AS age
FROM today_cursors;

-- name: record_cursor
-- Record how far an origin has been read.
INSERT INTO today_cursors (origin, basis, oldest, crowded_until, newest, newest_rows, vagueness, pause)
VALUES (:origin, :basis, :oldest, :crowded_until, :newest, :newest_rows, :vagueness, :pause)
ON CONFLICT (origin) DO UPDATE
SET basis = excluded.basis,
    oldest = excluded.oldest,
    crowded_until = excluded.crowded_until,
    newest = excluded.newest,
    newest_rows = excluded.newest_rows,
    vagueness = excluded.vagueness,
    pause = excluded.pause,
    written_at = excluded.written_at;

-- name: delete_cursor
-- Forget an origin that the settings no longer name.
DELETE FROM today_cursors WHERE origin = :origin;

-- name: stored_marks
-- Give each origin's times and hashes, in one order. Their bytes are far quicker to read than an array.
SELECT origin, string_agg(float8send(seconds), '') AS seconds, string_agg(int8send(row_hash), '') AS hashes
FROM today_events
GROUP BY origin;

-- name: stored_times
-- Give the times of an origin's rows after `start`.
SELECT ARRAY(SELECT seconds FROM today_events WHERE origin = :origin AND seconds > :start);

-- name: without_compiling
-- Compiling the next query takes longer than it saves.
SET LOCAL jit = off;

-- name: activity_of_rows
-- This follows each of the next three, which name some rows `touched`. It counts them, and gives those that count for
-- everybody, and the logins since the night. An id that the night took for many people or for a crawler is no person.
--
-- A row from before the night counts only if the live version has it, since it may have come later and passed no gate.
-- No version records what a guest without a visitor has had. Only the later rows need to say whether their person is
-- known. Subqueries are used since a new version has no statistics for a join, and OFFSET 0 has each looked up once.
SELECT (SELECT count(*) FROM touched) AS row_count,
       coalesce(string_agg(float8send(e.seconds), '') FILTER (WHERE e.counts), '') AS seconds,
       coalesce(string_agg(int8send(e.person), '') FILTER (WHERE e.counts), '') AS person,
       coalesce(string_agg(boolsend(e.is_known), '') FILTER (WHERE e.counts), '') AS is_known,
       coalesce(string_agg(boolsend(e.kind = ''), '') FILTER (WHERE e.counts), '') AS is_goal,
       coalesce(string_agg(boolsend(e.kind = '(declined)'), '') FILTER (WHERE e.counts), '') AS is_declined,
       coalesce(array_agg(CAST(e.item_id AS text)) FILTER (WHERE e.counts), '{}') AS items,
       coalesce(string_agg(float8send(e.seconds), '') FILTER (WHERE e.is_login), '') AS login_seconds,
       coalesce(string_agg(int8send(e.visitor), '') FILTER (WHERE e.is_login), '') AS login_visitor,
       coalesce(string_agg(int8send(e.person), '') FILTER (WHERE e.is_login), '') AS login_person,
       coalesce(string_agg(boolsend(e.is_known), '') FILTER (WHERE e.is_login), '') AS login_is_known
FROM (
    SELECT t.seconds,
           t.item_id,
           t.kind,
           t.visitor,
           t.seconds > :night_clock AND t.user_id IS NOT NULL AND t.visitor IS NOT NULL AS is_login,
           coalesce(
               hashtextextended(user_text(t.user_id) COLLATE "C", 1),
               (
                   SELECT hashtextextended(user_text(k.user_id) COLLATE "C", 1)
                   FROM visitor_links AS k
                   WHERE k.visitor = t.visitor
                   ORDER BY k.user_id
                   LIMIT 1
               ),
               t.visitor,
               t.guest
           ) AS person,
           CASE
               WHEN t.item_id IS NULL OR t.kind = ANY (CAST(:left_out AS text[])) THEN false
               -- These are no products.
               WHEN t.item_id IN (
                   SELECT comparable_item(i.item_id)
                   FROM numbered_items AS i
                   WHERE i.number = ANY (ARRAY(
                       SELECT m.number
                       FROM item_terms AS m
                       WHERE m.version = :version
                         AND m.standing > (SELECT v.ranked FROM version_scoring AS v WHERE v.version = :version)
                   ))
               ) THEN false
               WHEN t.seconds > :night_clock THEN true
               WHEN t.user_id IS NULL THEN EXISTS (
                   SELECT FROM visitor_events AS v
                   WHERE v.visitor = t.visitor AND v.day = floor(t.seconds / 86400) AND v.kind = t.kind
                     AND t.item_id = ANY (comparable_items(v.item_ids))
                   OFFSET 0
               )
               ELSE EXISTS (
                   SELECT FROM numbered_items AS i
                   WHERE comparable_item(i.item_id) = t.item_id AND CASE
                       WHEN NOT is_of_source(t.kind) AND i.number = ANY (CAST((
                           SELECT l.viewed FROM interest_lists AS l
                           WHERE l.version = :version AND comparable_user(l.user_id) = t.user_id
                           LIMIT 1
                       ) AS integer[])) THEN true
                       ELSE (
                           SELECT i.number = ANY (h.declined) OR (t.kind <> '(declined)' AND i.number = ANY (h.items))
                           FROM shared_histories AS h
                           WHERE h.history = (
                               SELECT l.history FROM personal_lists AS l
                               WHERE l.version = :version AND comparable_user(l.user_id) = t.user_id
                               LIMIT 1
                           )
                       )
                   END
                   OFFSET 0
               )
           END AS counts,
           CASE
               WHEN t.seconds <= :night_clock THEN false
               WHEN t.user_id IS NOT NULL THEN EXISTS (
                   SELECT FROM personal_lists AS l WHERE l.version = :version AND comparable_user(l.user_id) = t.user_id
               )
               ELSE EXISTS (
                   SELECT FROM visitor_events AS v WHERE v.visitor = t.visitor AND :night_clock >= ANY (v.seconds)
               ) OR EXISTS (
                   SELECT FROM visitor_links AS k
                   WHERE k.visitor = t.visitor AND k.first_at <= to_timestamp(:night_clock)
               )
           END AS is_known
    FROM (
        SELECT comparable_item(item_id),
               kind,
               guest,
               CASE
                   WHEN seconds <= :night_clock AND seconds + vagueness > :night_clock THEN :after_night
                   ELSE seconds
               END,
               CASE
                   WHEN NOT EXISTS (SELECT FROM shared_users) THEN user_id
                   WHEN user_digest(user_id) NOT IN (SELECT s.id_digest FROM shared_users AS s) THEN user_id
               END,
               CASE WHEN NOT EXISTS (SELECT FROM shared_visitors AS s WHERE s.visitor = r.visitor) THEN visitor END
        FROM touched AS r
        WHERE seconds > :refused_until
        OFFSET 0
    ) AS t (item_id, kind, guest, seconds, user_id, visitor)
    WHERE num_nonnulls(t.user_id, t.visitor, t.guest) > 0
    OFFSET 0
) AS e;

-- name: with_stored_events
-- Name all rows.
WITH touched AS NOT MATERIALIZED (SELECT * FROM today_events);

-- name: with_deleted_events
-- Delete an origin's rows that have some hashes, and name them. Their times are from `first` to `last`.
WITH touched AS (
    DELETE FROM today_events
    WHERE origin = :origin AND seconds BETWEEN :first AND :last AND row_hash = ANY (CAST(:row_hash AS bigint[]))
    RETURNING *
);

-- name: with_added_events
-- Add some of an origin's rows, and name them. An erased user's are left out. So are an erased visitor's, unless
-- they have a user. With `erases_guests`, a guest's id may be an erased user's.
WITH given AS (
    SELECT g.seconds, g.row_hash, g.guest_id, g.item_id, g.kind,
           comparable_user(g.user_id) AS user_id,
           CASE
               WHEN g.visitor <> 0 AND NOT EXISTS (SELECT FROM erased_visitors AS e WHERE e.visitor = g.visitor)
               THEN g.visitor
           END AS visitor
    FROM unnest(
        CAST(:seconds AS float8[]),
        CAST(:row_hash AS bigint[]),
        coalesce(:user_id, ARRAY[{{user NULL}}]),
        CAST(:visitor AS bigint[]),
        CAST(:guest_id AS text[]),
        coalesce(:item_id, ARRAY[{{item NULL}}]),
        CAST(:kind AS text[])
    ) AS g (seconds, row_hash, user_id, visitor, guest_id, item_id, kind)
    WHERE NOT (
        EXISTS (SELECT FROM erased_users)
        AND EXISTS (
            SELECT FROM erased_users AS e
            WHERE e.id_digest IN (
                user_digest(g.user_id),
                user_digest(comparable_user(g.user_id)),
                CASE WHEN :erases_guests THEN encode(sha256(convert_to(g.guest_id, 'UTF8')), 'hex') END
            )
            OFFSET 0
        )
    )
      AND (g.user_id IS NOT NULL OR NOT EXISTS (SELECT FROM erased_visitors AS e WHERE e.visitor = g.visitor))
    OFFSET 0
), touched AS (
    INSERT INTO today_events (seconds, row_hash, visitor, guest, vagueness, is_logged, user_id, item_id, kind, origin)
    SELECT seconds, row_hash, visitor, visitor_key(guest_id), :vagueness, :is_logged, user_id, item_id, kind, :origin
    FROM given
    WHERE CASE
              WHEN item_id IS NULL THEN user_id IS NOT NULL AND visitor IS NOT NULL
              ELSE user_id IS NOT NULL OR visitor IS NOT NULL OR guest_id <> ''
          END
    RETURNING *
);
