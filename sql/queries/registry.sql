-- name: installation
-- Give the fields of the registry that describe the schema as a whole.
SELECT left(CAST(id AS text), 8) AS identity,
       user_type, item_type,
       version AS live_number,
       is_held,
       now(),
       inherited, adopted, comparisons, pinned, undone, earlier_live, source_marks, has_unfinished_erasure,
       (
           SELECT coalesce(jsonb_object_agg(variant, variant_version(variant)), '{}')
           FROM (SELECT DISTINCT variant FROM version_records WHERE is_kept AND variant <> '') AS kept
       ) AS variants_live
FROM installation
CROSS JOIN live_version;

-- name: id_types
-- Give the types of the users' and the items' ids.
SELECT user_type, item_type FROM installation;

-- name: home
-- Give the schema's identity, where it is valid, and whether unknown artifacts in its folders may be cleared out.
SELECT id, home, may_clear_folders FROM installation;

-- name: record_home
-- Record where the schema's identity is valid.
UPDATE installation SET home = CAST(:home AS jsonb);

-- name: take_new_identity
-- Give a copy of the database an identity of its own, so that it leaves the original's files alone.
UPDATE installation
SET id = :id,
    inherited = inherited || adopted || left(CAST(id AS text), 8),
    adopted = '{}',
    may_clear_folders = :may_clear;

-- name: adopt_files
-- Take the inherited files for our own, since the operator says that no other database uses them.
UPDATE installation
SET adopted = adopted || inherited,
    inherited = '{}',
    may_clear_folders = true;

-- name: mark_folders_cleared
-- Record that the folders were cleared out. From now on, an unknown artifact is a sign of another database.
UPDATE installation SET may_clear_folders = false;

-- name: begin_artifact
-- Record the name of an artifact before it is written. The next run removes what a killed one left, so a short memory
-- is enough.
UPDATE installation SET begun_artifacts = (CAST(:name AS text) || begun_artifacts)[1 : 20];

-- name: recorded_artifacts
-- Give the names of some versions' artifacts, and of those that were begun lately.
SELECT regexp_replace(artifact, '.*/', '')
FROM version_records
WHERE version = ANY (:versions)
UNION ALL
SELECT unnest(begun_artifacts)
FROM installation;

-- name: record_comparisons
-- Record how ids are compared. The functions that compare ids are replaced in the same transaction.
UPDATE installation SET comparisons = CAST(:comparisons AS jsonb);

-- name: record_installation
-- Record the schema's identity and id types. This runs once, after the first migration.
INSERT INTO installation (id, user_type, item_type) VALUES (:id, :user_type, :item_type);

-- name: recent_versions
-- Give the versions that a run may need, oldest first. `trainings` is how many of the latest trained ones are among
-- them. Each branch has an index, so the cost does not grow with the history.
SELECT version, status, created_at, trained_at, trained_as, is_kept, has_lists, was_promoted, was_rolled_back,
       predates_erasure, users, items, interactions, source_rows, settings, choices, training, metrics,
       intervals, quality, artifact, digests, variant, follows, is_dry_run
FROM version_records
WHERE version = ANY (ARRAY(
    SELECT version
    FROM version_records
    WHERE is_kept OR profile IS NOT NULL
    UNION
    (
        SELECT version
        FROM version_records
        WHERE trained_as = version AND variant = ''
        ORDER BY version DESC
        LIMIT :trainings
    )
    UNION
    SELECT max(version)
    FROM version_records
))
ORDER BY version;

-- name: version_summaries
-- Give a version's summary as JSON, for `ease versions` and `ease status`. NULL asks for all versions.
SELECT to_jsonb(summary)
FROM (
    SELECT version, status,
           to_char(created_at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS created_at,
           trained_as, is_kept, was_promoted, was_rolled_back, users, items, interactions, source_rows, choices,
           training, metrics, artifact, is_live,
           (SELECT quality FROM version_records AS r WHERE r.version = v.version),
           version = ANY ((SELECT pinned FROM installation)::integer[]) AS is_pinned,
           ARRAY(
               SELECT name
               FROM check_records AS c
               WHERE c.version = v.version AND outcome = 'failed'
               ORDER BY position
           ) AS failed_checks
    FROM model_versions AS v
    WHERE version BETWEEN coalesce(CAST(:version AS integer), 0) AND coalesce(CAST(:version AS integer), 2147483647)
) AS summary
ORDER BY version;

-- name: profiles
-- Give the profiles of some versions. They are large, and only the gate and an erasure need them.
SELECT version, profile FROM version_records WHERE version = ANY (:versions) AND profile IS NOT NULL;

-- name: drop_profiles
-- Drop the profiles of expired versions, apart from those that the gate remembers.
UPDATE version_records
SET profile = NULL
WHERE profile IS NOT NULL
  AND NOT is_kept
  AND version <> ALL (:remembered);

-- name: checks_of
-- Give one version's checks, in their order.
SELECT name, outcome, value, limit_value AS limit, detail, finding
FROM check_records
WHERE version = :version
ORDER BY position;

-- name: record_version
-- Record a new version. The argument is a whole row, as JSON.
INSERT INTO version_records
SELECT *
FROM jsonb_populate_record(CAST(NULL AS version_records), CAST(:row AS jsonb));

-- name: artifact_of
-- Give a version's artifact. That tells whether an attempt whose connection broke did commit.
SELECT artifact FROM version_records WHERE version = :version;

-- name: record_check
-- Record one of a version's checks.
INSERT INTO check_records VALUES (:version, :position, :name, :outcome, :value, :limit, :detail, :finding);

-- name: switch_live
-- Make a version live in one statement, and record the `earlier` live ones and those that were `undone`.
WITH history AS (
    UPDATE installation
    SET earlier_live = CAST(:earlier AS integer[]),
        undone = CAST(:undone AS integer[])
)
UPDATE live_version
SET version = :version,
    is_held = :hold;

-- name: mark_live
-- Mark a version that readers get as published, whatever the gate said.
UPDATE version_records
SET was_promoted = was_promoted OR :promoted,
    status = 'published',
    was_rolled_back = false
WHERE version = :version;

-- name: mark_rolled_back
-- Mark the versions that a rollback passes over, which a later one must not return to.
UPDATE version_records
SET was_rolled_back = true
WHERE version = ANY (CAST(:versions AS integer[])) AND NOT was_rolled_back;

-- name: end_rollback
-- Forget which versions a rollback has undone, once that is mended.
UPDATE installation SET undone = '{}' WHERE undone <> '{}';

-- name: record_variant
-- Record how a variant's work of a night has ended. A trouble makes today a stale day.
INSERT INTO variant_records AS v
VALUES (:name, CAST(:trouble AS text), ARRAY(SELECT current_date WHERE CAST(:trouble AS text) IS NOT NULL))
ON CONFLICT (name) DO UPDATE
SET trouble = excluded.trouble,
    stale_days = ARRAY(SELECT DISTINCT unnest(v.stale_days || excluded.stale_days) ORDER BY 1);

-- name: note_variants_without_lists
-- This counts today as a stale day for each variant whose readers get the live lists in its place.
UPDATE variant_records
SET stale_days = stale_days || current_date
WHERE variant_version(name) IS NULL AND is_variant_shown(name) AND current_date <> ALL (stale_days);

-- name: variants_shown
-- Give the variants that a placement or a running experiment shows. A refused edit can leave one that the settings no
-- longer have.
SELECT name FROM variant_records WHERE is_variant_shown(name);

-- name: forget_variant_troubles
-- Forget the troubles of the variants that the settings no longer have. `names` are those that stay.
UPDATE variant_records SET trouble = NULL WHERE name <> ALL (:names) AND trouble IS NOT NULL;

-- name: record_pins
-- Replace the list of pinned versions.
UPDATE installation SET pinned = CAST(:versions AS integer[]);

-- name: expire_versions
-- Mark some versions as no longer kept. The rows stay as history. A purge expires pinned versions too.
WITH pins AS (
    UPDATE installation
    SET pinned = ARRAY(SELECT unnest(pinned) EXCEPT SELECT unnest(CAST(:versions AS integer[])))
)
UPDATE version_records
SET is_kept = false
WHERE version = ANY (:versions);

-- name: record_run
-- Record a run, and give its number.
INSERT INTO run_records (command, status, version, rows_read, seconds, detail)
VALUES (:command, :status, :version, :rows_read, CAST(:seconds AS jsonb), :detail)
RETURNING run;

-- name: last_run
-- Give the latest real run of the retraining flow.
SELECT status, version, finished_at, detail
FROM run_records
WHERE command = 'run'
ORDER BY run DESC
LIMIT 1;

-- name: judged_since_rollback
-- Give the version that the last real run trained or rejected again, unless somebody has rolled back since.
SELECT version
FROM (SELECT * FROM run_records WHERE command = 'run' ORDER BY run DESC LIMIT 1) AS latest
WHERE status IN ('rejected', 'withheld')
  AND EXISTS (
      SELECT FROM version_records AS judged
      WHERE judged.version = latest.version
        AND judged.trained_as = judged.version
        AND judged.created_at > (
            SELECT max(finished_at) FROM run_records WHERE command = 'rollback' AND status = 'published'
        )
  );

-- name: first_failures
-- Give the finding of the first check that each of some versions failed, and how many it failed.
SELECT DISTINCT ON (version)
       version,
       coalesce(nullif(finding, ''), detail) AS finding,
       count(*) OVER (PARTITION BY version) AS failures
FROM check_records
WHERE version = ANY (CAST(:versions AS integer[])) AND outcome = 'failed'
ORDER BY version, position;

-- name: last_confirmation
-- Say when a run last found the live version current, or a person chose one.
SELECT finished_at
FROM run_records
WHERE (command = 'run' AND status IN ('published', 'unchanged'))
   OR (command IN ('promote', 'rollback') AND status = 'published')
ORDER BY run DESC
LIMIT 1;

-- name: record_freshness
-- Record what a run found of the age of the source's rows.
UPDATE installation SET freshness = CAST(:check AS jsonb);

-- name: record_kind_troubles
-- Record what a run found to be wrong with the further kinds of event.
UPDATE installation SET kind_troubles = CAST(:troubles AS jsonb) WHERE kind_troubles <> CAST(:troubles AS jsonb);

-- name: standing_warnings
-- Give every warning that `ease status`, the console, the report and the webhook tell of. Its kind is "warning" if it
-- is only to be known, and "trouble" if it needs a person. It is "alert" if the command that met it has also told the
-- webhook. A warning that a placement's query gives nothing to show also has that query's key, as empty_rule.
WITH last_run AS (
    -- A refresh counts until the next run.
    (SELECT * FROM run_records WHERE command = 'run' ORDER BY run DESC LIMIT 1)
    UNION
    (SELECT * FROM run_records WHERE command IN ('run', 'refresh') ORDER BY run DESC LIMIT 1)
), texts (name, detail, kind, empty_rule) AS (
    SELECT 'last_' || command, 'The last ' || command || ' failed. ' || detail, 'alert', NULL
    FROM last_run
    WHERE status = 'failed'
    UNION ALL
    SELECT 'last_' || command, split_part(detail, E'\n', 1), 'alert', NULL
    FROM last_run
    WHERE status = 'rejected'
      AND (SELECT status FROM version_records WHERE version = last_run.version) = 'rejected'
      AND NOT EXISTS (
          SELECT FROM run_records
          WHERE run > last_run.run
            AND command = 'promote'
            AND status = 'published'
      )
    UNION ALL
    SELECT name,
           'The latest change of the ' || name
               || CASE WHEN refused = '{}' THEN ' was not applied. ' ELSE ' was refused. ' END || trouble,
           'alert', NULL
    FROM rule_records
    WHERE trouble IS NOT NULL AND name IN ('stock', 'bans')
    UNION ALL
    SELECT name, name || ' ' || trouble, 'trouble', NULL
    FROM rule_records
    WHERE trouble IS NOT NULL
      AND name NOT IN ('stock', 'bans')
      AND (name <> '`ease forget --purge`' OR EXISTS (SELECT FROM version_records WHERE is_kept AND predates_erasure))
      AND name NOT IN (SELECT 'variants.' || name FROM variant_records WHERE trouble IS NOT NULL)
    UNION ALL
    SELECT 'placements.' || name || '.empty',
           'placements.' || name || '.eligible_items selects nothing that is on offer, so that placement is empty.',
           'trouble', 'placements.' || name || '.eligible_items'
    FROM placement_records
    WHERE eligible IS NOT NULL
      -- The OFFSET keeps the planner from joining all eligible items, when the first on offer will do.
      AND NOT EXISTS (SELECT FROM placement_items AS e, shown_item(e.number, '{}') WHERE e.placement = name OFFSET 0)
    UNION ALL
    SELECT 'placements.' || name || '.no_picks',
           'placements.' || name || '.picks selects no item that is on offer. Compare its ids with the catalogue''s.',
           'trouble', 'placements.' || name || '.picks'
    FROM placement_records
    WHERE has_picks
      AND NOT EXISTS (SELECT FROM picked_items AS p, shown_item(p.number, '{}') WHERE p.placement = name OFFSET 0)
    UNION ALL
    -- A campaign's item may sell out, so this takes all of the running ones.
    SELECT 'placements.' || placement || '.no_campaigns',
           'placements.' || placement || '.campaigns has no item that is on offer among those whose time is now.'
               || ' Compare its ids with the catalogue''s.',
           'trouble', 'placements.' || placement || '.campaigns'
    FROM campaign_items
    JOIN numbered_items USING (number)
    WHERE starts_at <= now() AND now() < ends_at
    GROUP BY placement
    HAVING NOT bool_or(is_offered)
    UNION ALL
    SELECT 'variants.' || name,
           'The variant ' || name
               || ' has no version for the live one, so its readers get the live lists.'
               || ' It gets one from the next run that is neither rejected nor held.',
           'trouble', NULL
    FROM variant_records
    WHERE trouble IS NULL
      AND variant_version(name) IS NULL
      AND is_variant_shown(name)
    UNION ALL
    SELECT 'variants.' || name, 'The variant ' || name || ' is stale. ' || trouble, 'trouble', NULL
    FROM variant_records
    WHERE trouble IS NOT NULL
    UNION ALL
    SELECT 'events.' || kind, trouble, 'trouble', NULL
    FROM installation, jsonb_each_text(kind_troubles) AS found (kind, trouble)
    UNION ALL
    SELECT name, detail, 'alert', NULL
    FROM today_troubles
    WHERE NOT has_passed
    UNION ALL
    SELECT 'impact.ledger', trouble, 'trouble', NULL
    FROM log_progress
    WHERE trouble IS NOT NULL
    UNION ALL
    SELECT 'impact.' || name,
           'The arms of the experiment ' || name || ' have other sizes than their shares.',
           'trouble', NULL
    FROM experiment_records
    WHERE ends_at > now()
      AND EXISTS (SELECT FROM experiment_figures WHERE experiment = name AND summary LIKE 'There is no verdict%')
)
SELECT name, outcome, value,
       limit_value AS limit,
       detail,
       'warning' AS kind,
       NULL AS empty_rule
FROM check_records
WHERE version = (SELECT version FROM live_version)
  AND outcome = 'warned'
  AND name <> 'fresh_source'
  AND (name <> 'rolled_back_data' OR (SELECT undone <> '{}' FROM installation))
UNION ALL
SELECT found.*, 'warning', NULL
FROM installation,
     jsonb_to_record(freshness) AS found (name text, outcome text, value float8, "limit" float8, detail text)
WHERE outcome = 'warned'
UNION ALL
SELECT name, 'warned', NULL, NULL, detail, kind, empty_rule
FROM texts;

-- name: sent_warnings
-- Give the names of the standing warnings that the webhook has been told of.
SELECT unnest(sent_warnings) FROM installation;

-- name: record_sent_warnings
-- Replace the names of the warnings that the webhook has been told of.
UPDATE installation SET sent_warnings = CAST(:names AS text[]);

-- name: switches
-- Give the commands that made a version live, newest first.
SELECT command, command = 'rollback' AS is_rollback, version, finished_at
FROM run_records
WHERE status = 'published'
ORDER BY run DESC
LIMIT 100;

-- name: latest_tuning
-- Give the tuned values that are in force for the settings whose digest is `settings`.
SELECT created_at, data_clock, choices
FROM tuning_records
WHERE settings_digest = :settings
  AND (
      version IS NULL
      OR (SELECT status FROM version_records AS v WHERE v.version = tuning_records.version) = 'published'
  )
ORDER BY created_at DESC
LIMIT 1;

-- name: record_tuning
-- Record a tuning. One that was made for a version waits until that is published.
INSERT INTO tuning_records (settings_digest, data_clock, choices, detail, version)
VALUES (:settings, :clock, CAST(:choices AS jsonb), :detail, :version);

-- name: record_live_metrics
-- Record how a version's lists did against what users did afterwards.
INSERT INTO live_metric_records (version, users, metrics) VALUES (:version, :users, CAST(:metrics AS jsonb));

-- name: live_metric_series
-- Give the latest live metrics of each of the latest versions, newest first.
SELECT DISTINCT ON (version) version, measured_at, users, metrics
FROM live_metric_records
ORDER BY version DESC, measured_at DESC
LIMIT :count;

-- name: erased_users
-- Give the digests of the erased users' ids.
SELECT id_digest FROM erased_users;

-- name: erased_visitors
-- Give the keys of the erased visitors.
SELECT visitor FROM erased_visitors;

-- name: record_erasures
-- Record the digests of erased users' ids. Erasing a user twice is no error.
INSERT INTO erased_users (id_digest) SELECT unnest(CAST(:digests AS text[])) ON CONFLICT DO NOTHING;

-- name: mark_unfinished_erasure
-- Set or clear the mark of an unfinished erasure. While this is set, whoever holds the run lock must erase the users
-- from the store.
UPDATE installation SET has_unfinished_erasure = :is_unfinished;

-- name: mark_erasure
-- Mark the versions whose weights still carry the erased users' influence.
UPDATE version_records SET predates_erasure = true WHERE is_kept OR profile IS NOT NULL;

-- name: rewrite_profile
-- Replace a version's profile, such as after an erasure.
UPDATE version_records SET profile = CAST(:profile AS jsonb) WHERE version = :version;

-- name: failed_runs
-- Give the errors of the failed runs, which may quote any value of the source.
SELECT run, detail FROM run_records WHERE status = 'failed';

-- name: rewrite_run
-- Replace a run's detail with one that holds no password or erased id.
UPDATE run_records SET detail = :detail WHERE run = :run;

-- name: add_source_marks
-- Add the marks of today's source. Those of earlier sources stay, since their users were published here too.
UPDATE installation SET source_marks = source_marks || CAST(:marks AS text[]);
