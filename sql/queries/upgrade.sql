-- name: allowed_replication_before
-- Say whether publish.allow_replication was true already when the latest version was made.
SELECT settings #> '{publish,allow_replication}' = 'true'
FROM version_records
ORDER BY version DESC
LIMIT 1;

-- name: pending_upgrades
-- Give the steps of an upgrade that are still to be taken.
SELECT unnest(pending_upgrades) FROM installation;

-- name: record_pending_upgrades
-- Replace the steps of an upgrade that are still to be taken.
UPDATE installation SET pending_upgrades = CAST(:steps AS text[]);

-- name: released_versions
-- Give every version, with what is needed to tell whether a hidden text of SQL is today's.
SELECT version, is_kept, settings, digests, choices, profile #>> '{data,settings}' AS data_digest FROM version_records;

-- name: rewrite_version
-- Replace a version's settings, digests and choices with those in today's format.
UPDATE version_records
SET settings = CAST(:settings AS jsonb),
    digests = CAST(:digests AS jsonb),
    choices = CAST(:choices AS jsonb)
WHERE version = :version;

-- name: released_profiles
-- Give every version's profile. Only the versions that are kept or remembered have one.
SELECT version, profile, interactions, settings FROM version_records WHERE profile IS NOT NULL;

-- name: released_tunings
-- Give every tuning as it was recorded.
SELECT settings_digest, created_at, choices FROM tuning_records;

-- name: rewrite_tuning
-- Replace a tuning's choices with those in today's format.
UPDATE tuning_records
SET choices = CAST(:choices AS jsonb)
WHERE (settings_digest, created_at) = (:settings_digest, :created_at);

-- name: rewrite_rules_digest
-- Put the `new` digests into every version whose rules have the `old` one.
UPDATE version_records SET digests = digests || CAST(:new AS jsonb) WHERE digests ->> 'rules' = :old;

-- name: versions_with_weights
-- Give the versions that have weights and histories. The others were published by the first release, and have nothing
-- but their lists, and stand-ins made from those.
SELECT version FROM version_scoring WHERE has_histories;

-- name: keep_released_lists
-- Give the draft of a version the lists that were published, in place of those that were just worked out again. A draft
-- has the version's number with a minus sign.
UPDATE personal_lists AS draft
SET (width, scores, items, reasons) = (
    SELECT coalesce(old.width, draft.width),
           coalesce(old.scores, '{}'),
           coalesce(old.items, ''),
           coalesce(old.reasons, '')
    FROM (SELECT) AS one
    LEFT JOIN personal_lists AS old ON old.version = :version AND old.user_id = draft.user_id
)
WHERE draft.version = -CAST(:version AS integer);

-- name: released_zone
-- Give the zone in which the days and the experiments were last cut, if any placement recorded it.
SELECT timezone FROM placement_records LIMIT 1;

-- name: put_days_into_zone
-- Make the counted days start and end at midnight in a zone. The migration left them in UTC.
UPDATE counted_days
SET starts_at = CAST(day AS timestamp) AT TIME ZONE :zone,
    ends_at = CAST(day + 1 AS timestamp) AT TIME ZONE :zone;

-- name: date_experiments
-- Work out the first and last days of experiments of which only the instants were recorded. The nearest midnight gives
-- the day, even if the zone has been edited since. One that was removed from the settings ended at no midnight. No
-- experiment was in force before the schema's first version.
UPDATE experiment_records AS e
SET first_day = CAST((starts_at + interval '12 hours') AT TIME ZONE :zone AS date),
    last_day = CASE
        WHEN ends_at >= :no_end THEN NULL
        WHEN ends_at = date_bin('15 minutes', ends_at, 'epoch')
            THEN CAST((ends_at - interval '12 hours') AT TIME ZONE :zone AS date)
        ELSE CAST(ends_at AT TIME ZONE :zone AS date)
    END,
    is_backdated = EXISTS (
        SELECT FROM showing_records
        WHERE placement = ANY (e.placements)
          AND user_id IS NOT NULL
          AND shown_at >= e.starts_at
          AND shown_at < least(e.ends_at, (SELECT min(created_at) FROM version_records))
    );

-- name: released_switches
-- Give the commands that made a version live, oldest first. A run that died after its switch left no line, so each
-- published version also stands at its own time.
SELECT command, version
FROM (
    SELECT command, version, finished_at
    FROM run_records
    WHERE status = 'published' AND version IS NOT NULL
    UNION ALL
    SELECT 'run', version, created_at
    FROM version_records
    WHERE status = 'published'
      AND variant = ''
      AND NOT was_promoted
    UNION ALL
    SELECT 'run', version, 'infinity'
    FROM live_version
    WHERE version IS NOT NULL
) AS switches
ORDER BY finished_at;

-- name: record_earlier_live
-- Record the versions that were live earlier, less those that were marked as rolled back.
UPDATE installation
SET earlier_live = ARRAY(
    SELECT version
    FROM unnest(CAST(:versions AS integer[])) WITH ORDINALITY AS given (version, place)
    JOIN version_records USING (version)
    WHERE NOT was_rolled_back
    ORDER BY place
);

-- name: erased_users_in_log
-- Give the erased users who are still in the log, as they are spelled there.
SELECT CAST(user_id AS text)
FROM (
    SELECT DISTINCT user_id
    FROM showing_records
    WHERE EXISTS (SELECT FROM erased_users)
    OFFSET 0
) AS shown
WHERE user_digest(comparable_user(user_id)) IN (SELECT id_digest FROM erased_users);

-- name: erasures_and_sources
-- Give one row with a schema's erased users, its marks, and each user, table and digest of a query that it has read.
-- The placeholder is its quoted name. It may belong to an earlier release, which has no marks, and recorded a query's
-- text.
SELECT ARRAY(SELECT id_digest FROM {schema}.erased_users),
       coalesce((SELECT to_jsonb(i) -> 'source_marks' FROM {schema}.installation AS i), '[]'),
       ARRAY(
           SELECT DISTINCT jsonb_build_array(
               source ->> 'user', source ->> 'table',
               coalesce(
                   digests -> 'sql' ->> 'source.query',
                   encode(sha256(convert_to(source ->> 'query', 'UTF8')), 'hex')
               )
           )
           FROM {schema}.version_records, LATERAL (SELECT settings -> 'source') AS recorded (source)
       );

-- name: delete_erased_from_old_table
-- Delete the erased users' rows from an old table. The placeholder is a table of an earlier release that has rows for
-- each user, and could not be dropped yet.
DELETE FROM {table}
WHERE user_digest(user_id) IN (SELECT id_digest FROM erased_users)
   OR user_digest(comparable_user(user_id)) IN (SELECT id_digest FROM erased_users);
