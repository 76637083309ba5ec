-- name: open_spans
-- Give the spans of time whose figures are not final, in seconds since 1970. An experiment's rows go on until its end,
-- and a day's for `window` seconds longer.
SELECT date_part('epoch', starts_at) AS start,
       date_part('epoch', ends_at) + :window AS stop
FROM counted_days
WHERE last_showing IS NULL
GROUP BY starts_at, ends_at
UNION ALL
SELECT date_part('epoch', min(u.shown_at)), date_part('epoch', e.ends_at)
FROM experiment_records AS e
JOIN experiment_members() AS u ON u.experiment = e.name
WHERE NOT e.is_final
GROUP BY e.name;

-- name: ledger_start
-- Give the earliest time that open_spans could give once the log has been worked through, or NULL if nothing can be
-- shown.
SELECT date_part(
    'epoch',
    least(
        (SELECT min(starts_at) FROM counted_days WHERE last_showing IS NULL),
        (
            SELECT min(shown_at)
            FROM (
                SELECT shown_at
                FROM showing_records
                WHERE showing > (SELECT counted FROM log_progress)
                UNION ALL
                SELECT happened_at
                FROM event_records
                WHERE event_number > (SELECT counted_event FROM log_progress) AND placement IS NOT NULL
                OFFSET 0
            ) AS new
        ),
        (
            SELECT min(u.shown_at)
            FROM experiment_records AS e
            JOIN experiment_members() AS u ON u.experiment = e.name
            WHERE NOT e.is_final
        ),
        (
            SELECT min(greatest(starts_at, (SELECT min(shown_at) FROM showing_records)))
            FROM experiment_records
            WHERE needs_users
        ),
        (SELECT now() FROM placement_records LIMIT 1)
    )
);

-- name: ledger_days
-- Give every day of the source that the ledger holds.
SELECT source_day, fingerprint, is_closed FROM ledger_days;

-- name: record_ledger_days
-- Record the fingerprints of some days, after they have been compared with the source.
INSERT INTO ledger_days AS d
SELECT *
FROM unnest(CAST(:days AS integer[]), CAST(:fingerprints AS bigint[]), CAST(:are_closed AS boolean[]))
ON CONFLICT (source_day) DO UPDATE
SET fingerprint = excluded.fingerprint,
    is_closed = excluded.is_closed
WHERE d IS DISTINCT FROM excluded;

-- name: drop_ledger_days
-- Delete all days but the `kept` ones, with their entries. No figure that is still open needs them.
WITH days AS (
    DELETE FROM ledger_days
    WHERE source_day <> ALL (CAST(:kept AS integer[]))
    RETURNING CAST(source_day AS bigint) AS day
)
DELETE FROM ledger_entries
USING days
WHERE taken_at >= to_timestamp(day * 86400) AND taken_at < to_timestamp((day + 1) * 86400);

-- name: copy_entries_out
-- Copy some entries of the ledger out as CSV. The placeholder is one of the queries that begin with entries_of.
-- Times are microseconds since 1970.
COPY (
    SELECT entry,
           CAST(extract(epoch FROM taken_at) * 1000000 AS bigint) AS at,
           revenue, basket, refunded,
           coalesce(visitor, 0) AS visitor,
           CAST(extract(epoch FROM purchase_at) * 1000000 AS bigint) AS purchase_at,
           source_user AS "user",
           source_item AS item,
           user_id AS counted_user,
           item_id AS counted_item
    FROM ({entries}) AS wanted
    ORDER BY entry
) TO STDOUT (FORMAT csv, HEADER);

-- name: entries_of_days
-- Give the ledger's entries of some days. Days count from 1970, in UTC.
SELECT l.*
FROM unnest(CAST(%(days)s AS bigint[])) AS day
JOIN ledger_entries AS l ON l.taken_at >= to_timestamp(day * 86400) AND l.taken_at < to_timestamp((day + 1) * 86400);

-- name: entries_of_users_with_refunds
-- Give all entries of those of some users who have a refund, or had one. The placeholder is the users' id type.
SELECT *
FROM ledger_entries
WHERE coalesce(source_user, user_id) IN (
    SELECT coalesce(source_user, user_id)
    FROM ledger_entries
    WHERE revenue < 0 OR refunded > 0
    INTERSECT
    SELECT CAST(id AS {user})
    FROM unnest(CAST(%(users)s AS text[])) AS id
);

-- name: entries_of_guests_with_refunds
-- Give all entries without a user of those of some visitors who have such a refund, or had one.
SELECT *
FROM ledger_entries
WHERE user_id IS NULL
  AND visitor IN (
      SELECT visitor
      FROM ledger_entries
      WHERE user_id IS NULL AND (revenue < 0 OR refunded > 0)
      INTERSECT
      SELECT unnest(CAST(%(visitors)s AS bigint[]))
  );

-- name: copy_entries_in
-- Copy new entries into the ledger.
COPY ledger_entries (taken_at, taken_until, revenue, basket, user_id, item_id, source_user, source_item, visitor)
FROM STDIN (FORMAT csv);

-- name: newest_entry
-- Give the number of the ledger's newest entry. Those that are entered from now on have higher numbers.
SELECT coalesce(max(entry), 0) FROM ledger_entries;

-- name: entries_after
-- Give the numbers of the entries that are newer than `entry`, apart from those of some days.
SELECT entry
FROM ledger_entries
WHERE entry > :entry
  AND floor(date_part('epoch', taken_at) / 86400) <> ALL (CAST(:days AS bigint[]));

-- name: correct_entries
-- Give some entries the values that the source has now. An entry goes on counting for the user and the item that it was
-- first known under. The placeholders are the id types.
UPDATE ledger_entries AS l
SET revenue = given.revenue,
    basket = given.basket,
    visitor = nullif(given.visitor, 0),
    source_user = CAST(given.who AS {user}),
    source_item = CAST(given.item AS {item}),
    user_id = coalesce(l.user_id, CAST(given.who AS {user})),
    item_id = coalesce(l.item_id, CAST(given.item AS {item}))
FROM unnest(
    CAST(%(entries)s AS bigint[]), CAST(%(revenue)s AS float8[]), CAST(%(baskets)s AS bigint[]),
    CAST(%(users)s AS text[]), CAST(%(items)s AS text[]), CAST(%(visitors)s AS bigint[])
) AS given (entry, revenue, basket, who, item, visitor)
WHERE l.entry = given.entry;

-- name: merge_users
-- Note that the source now has the entries of some users under other ids. The placeholder is the users' id type.
UPDATE ledger_entries
SET source_user = CAST(merged.new_id AS {user})
FROM unnest(CAST(%(old)s AS text[]), CAST(%(new)s AS text[])) AS merged (old_id, new_id)
WHERE source_user = CAST(merged.old_id AS {user});

-- name: set_entries_until
-- Set how long each entry lasts, after the source has turned out to hold dates, or times. A date lasts until the next
-- midnight in `zone`.
UPDATE ledger_entries
SET taken_until = CASE
    WHEN :are_dates THEN date_trunc('day', taken_at + interval '36 hours', :zone) - interval '1 microsecond'
    ELSE taken_at
END
WHERE (taken_until > taken_at) <> :are_dates;

-- name: cancel_entries
-- Delete some entries, since the source no longer has them.
DELETE FROM ledger_entries WHERE entry = ANY (CAST(:entries AS bigint[]));

-- name: scale_entries
-- Multiply the money of some entries that the source no longer has, since it has changed its unit.
UPDATE ledger_entries
SET revenue = revenue * :factor,
    refunded = refunded * :factor
WHERE entry = ANY (CAST(:entries AS bigint[]));

-- name: record_refunds
-- Record how much of each purchase was given back, and which purchase each refund belongs to.
UPDATE ledger_entries AS l
SET refunded = given.refunded,
    purchase_at = CAST('epoch' AS timestamptz) + given.purchase_at * interval '1 microsecond'
FROM unnest(
    CAST(:entries AS bigint[]),
    CAST(:refunded AS float8[]),
    CAST(:purchase_at AS bigint[])
) AS given (entry, refunded, purchase_at)
WHERE l.entry = given.entry;

-- name: record_ledger_state
-- Record the ledger's state after it has taken in the source's rows.
UPDATE log_progress SET basis = :basis, purged_until = to_timestamp(:purged_until);

-- name: record_old_end
-- Record where the source's rows begin, and what the later days have had.
UPDATE log_progress
SET purged_until = to_timestamp(:until),
    most_rows = CAST(:most_rows AS jsonb),
    rows_basis = :basis;

-- name: record_night_basis
-- Record the settings under which a night has run.
UPDATE log_progress SET night_basis = :basis;

-- name: record_credit_window
-- Record the window under which the open days have been credited.
UPDATE log_progress SET credit_window = :window;

-- name: record_ledger_trouble
-- Record the ledger's trouble, or NULL if there is none.
UPDATE log_progress SET trouble = :trouble;

-- name: close_what_predates_source
-- Make the figures final that go back further than the source, since only the source could give them again. Give the
-- last such day. `start` is where the source begins, in seconds since 1970. An experiment must have ended by
-- `ended_by`.
WITH days AS (
    UPDATE counted_days
    SET last_showing = :counted,
        last_link = (SELECT coalesce(max(link), 0) FROM log_links)
    WHERE last_showing IS NULL
      AND has_credit
      AND starts_at < to_timestamp(:start)
    RETURNING day
), closed AS (
    UPDATE experiment_records AS e
    SET is_final = true
    WHERE NOT is_final
      AND ends_at <= :ended_by
      AND EXISTS (SELECT FROM experiment_figures WHERE experiment = e.name AND mean IS NOT NULL)
      AND EXISTS (SELECT FROM experiment_members() WHERE experiment = e.name AND shown_at < to_timestamp(:start))
    RETURNING name
), without_totals AS (
    DELETE FROM experiment_users WHERE experiment IN (TABLE closed) AND taken IS NULL
), visitors_without_totals AS (
    DELETE FROM experiment_visitors WHERE experiment IN (TABLE closed) AND taken IS NULL
)
SELECT max(day)
FROM days;

-- name: analyze_ledger
-- Update the planner's statistics of the ledger. Autovacuum cannot see the rows of a transaction that is still open.
ANALYZE ledger_entries;

-- name: with_converted_forms
-- This is the start of convert_user_forms and convert_item_forms, which run before comparable_user or comparable_item
-- changes. `forms` pairs each id's old form with its new one, and the credit and the ledger are rewritten by it. The
-- role is `user` or `item`, the table has the ids as they were spelled, and the expression is the new form of `id`.
WITH forms AS MATERIALIZED (
    SELECT DISTINCT ON ({function}(id)) {function}(id) AS old, {expression} AS new
    FROM (SELECT DISTINCT {role}_id AS id FROM {table}) AS spellings
    WHERE {function}(id) <> {expression}
), credit AS (
    UPDATE credit_records
    SET {role}_id = forms.new
    FROM forms
    WHERE {role}_id = forms.old
), entries AS (
    UPDATE ledger_entries
    SET {role}_id = forms.new,
        source_{role} = CASE WHEN source_{role} = forms.old THEN forms.new ELSE source_{role} END
    FROM forms
    WHERE {role}_id = forms.old
);

-- name: convert_user_forms
-- Rewrite the users' ids into their new comparable form. Where several members of an experiment become one, the one who
-- was shown a list first stays.
{with_converted_forms}, old_links AS (
    DELETE FROM log_links AS l
    USING forms
    WHERE l.user_id = forms.old
    RETURNING l.*, forms.new
), new_links AS (
    INSERT INTO log_links (link, visitor, known_at, user_id) OVERRIDING SYSTEM VALUE
    SELECT link, visitor, known_at, new
    FROM old_links
    ORDER BY link
    ON CONFLICT DO NOTHING
), members AS (
    DELETE FROM experiment_users AS u
    USING forms
    WHERE u.user_id = forms.old
    RETURNING u.*, forms.new
)
INSERT INTO experiment_users
SELECT new, experiment, arm, shown_at, counted_from, earlier, revenue, taken
FROM members
ORDER BY shown_at
ON CONFLICT DO NOTHING;

-- name: convert_item_forms
-- Rewrite the items' ids into their new comparable form. Where several items become one, their showings are added up.
{with_converted_forms}, counts AS (
    DELETE FROM item_showings AS s
    USING forms
    WHERE s.item_id = forms.old
    RETURNING forms.new, s.times
)
INSERT INTO item_showings
SELECT new, sum(times)
FROM counts
GROUP BY new
ON CONFLICT DO NOTHING;

-- name: end_experiments_whose_arms_moved
-- End and name the experiments in which a user has another arm now that comparable_user has changed.
UPDATE experiment_records AS e
SET ends_at = now(),
    last_day = current_date
WHERE ends_at > now()
  AND EXISTS (SELECT FROM experiment_users WHERE experiment = e.name AND arm <> arm_of(e, user_text(user_id)))
RETURNING name;
