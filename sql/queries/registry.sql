-- name: installation
-- This schema's identity, its id types and its live version. The JSON has the columns that older revisions lack.
SELECT id, user_type, item_type, version AS live, is_held, now(), to_jsonb(installation) AS whole
FROM installation CROSS JOIN live_version;

-- name: record_home
-- Where this identity is valid.
UPDATE installation SET home = CAST(:home AS jsonb);

-- name: take_new_identity
-- In a copy of the database, so that it leaves the original's files alone.
UPDATE installation SET id = :id, inherited = inherited || adopted || left(CAST(id AS text), 8), adopted = '{}';

-- name: adopt_files
-- The original is gone.
UPDATE installation SET adopted = adopted || inherited, inherited = '{}';

-- name: record_comparisons
-- The functions that compare ids are replaced in the same transaction.
UPDATE installation SET comparisons = CAST(:comparisons AS jsonb);

-- name: record_installation
-- Once, after the first migration.
INSERT INTO installation (user_type, item_type) VALUES (:user_type, :item_type);

-- name: versions
-- Oldest first.
SELECT version, status, created_at, trained_at, trained_as, is_kept, has_lists, was_promoted, was_rolled_back,
       predates_erasure, users, items, interactions, source_rows, settings, choices, training, metrics, intervals,
       artifact, digests
FROM version_records ORDER BY version;

-- name: profiles
-- They are large, and only the gate and an erasure need them.
SELECT version, profile FROM version_records WHERE version = ANY (:versions) AND profile IS NOT NULL;

-- name: drop_profiles
-- Of expired versions, apart from those that the gate remembers.
UPDATE version_records SET profile = NULL WHERE NOT is_kept AND profile IS NOT NULL AND version <> ALL (:remembered);

-- name: checks_of
-- One version's checks.
SELECT name, outcome, value, limit_value AS limit, detail FROM check_records WHERE version = :version ORDER BY position;

-- name: record_version
-- The argument is a whole row, as JSON.
INSERT INTO version_records SELECT * FROM jsonb_populate_record(CAST(NULL AS version_records), CAST(:row AS jsonb));

-- name: artifact_of
-- Tells whether an attempt whose connection broke did commit.
SELECT artifact FROM version_records WHERE version = :version;

-- name: record_check
-- One of a version's checks.
INSERT INTO check_records VALUES (:version, :position, :name, :outcome, :value, :limit, :detail);

-- name: switch_live
-- The atomic switch. It changes nothing if the live version is not the one that the run started from.
UPDATE live_version SET version = :version, is_held = :hold WHERE version IS NOT DISTINCT FROM :expected;

-- name: mark_live
-- A version that readers get counts as published, whatever the gate said.
UPDATE version_records SET was_promoted = was_promoted OR :promoted, status = 'published', was_rolled_back = false
WHERE version = :version;

-- name: mark_rolled_back
-- The versions that a rollback passes over, which a later one must not return to.
UPDATE version_records SET was_rolled_back = true WHERE status = 'published' AND version > :target;

-- name: record_pins
-- All of them.
UPDATE installation SET pinned = CAST(:versions AS integer[]);

-- name: expire_versions
-- The rows stay as history. A purge expires pinned versions too.
WITH pins AS (
    UPDATE installation SET pinned = ARRAY(SELECT unnest(pinned) EXCEPT SELECT unnest(CAST(:versions AS integer[])))
)
UPDATE version_records SET is_kept = false WHERE version = ANY (:versions);

-- name: record_run
-- Returns the run's number.
INSERT INTO run_records (command, status, version, rows_read, seconds, detail)
VALUES (:command, :status, :version, :rows_read, CAST(:seconds AS jsonb), :detail)
RETURNING run;

-- name: last_run
-- The latest real run of the retraining flow.
SELECT status, version, finished_at, detail FROM run_records WHERE command = 'run' ORDER BY run DESC LIMIT 1;

-- name: last_confirmation
-- When a run last found the live version current, or a person chose one.
SELECT max(finished_at) FROM run_records
WHERE (command = 'run' AND status IN ('published', 'unchanged')) OR (command IN ('promote', 'rollback') AND status = 'published');

-- name: switches
-- The commands that made a version live, newest first.
SELECT command, version, finished_at FROM run_records WHERE status = 'published' ORDER BY run DESC LIMIT 100;

-- name: latest_tuning
-- The values in force for these settings.
SELECT created_at, data_clock, choices FROM tuning_records WHERE settings_digest = :settings
ORDER BY created_at DESC LIMIT 1;

-- name: record_tuning
-- Only ever for data that the gate accepted.
INSERT INTO tuning_records (settings_digest, data_clock, choices, detail)
VALUES (:settings, :clock, CAST(:choices AS jsonb), :detail);

-- name: record_live_metrics
-- One point of the series.
INSERT INTO live_metric_records (version, users, metrics) VALUES (:version, :users, CAST(:metrics AS jsonb));

-- name: live_metric_series
-- The latest point for each version.
SELECT DISTINCT ON (version) version, measured_at, users, metrics FROM live_metric_records ORDER BY version, measured_at DESC;

-- name: erased_users
-- Digests of their ids.
SELECT id_digest FROM erased_users;

-- name: record_erasures
-- Erasing a user twice is no error.
INSERT INTO erased_users (id_digest) SELECT unnest(CAST(:digests AS text[])) ON CONFLICT DO NOTHING;

-- name: mark_erasure
-- The version's weights still carry the erased users' influence.
UPDATE version_records SET predates_erasure = true, profile = CAST(:profile AS jsonb) WHERE version = :version;

-- name: failed_runs
-- Their errors may quote any value of the source.
SELECT run, detail FROM run_records WHERE status = 'failed';

-- name: rewrite_run
-- Without a password, or an erased id.
UPDATE run_records SET detail = :detail WHERE run = :run;

-- name: rewrite_settings
-- Likewise.
UPDATE version_records SET settings = CAST(:settings AS jsonb) WHERE version = :version;

-- name: erasures_of_source
-- Another schema's erased users, if it has published these users. The placeholder is its quoted name.
SELECT id_digest FROM {schema}.erased_users WHERE EXISTS (
    SELECT FROM {schema}.version_records
    WHERE settings -> 'source' @> CAST(%s AS jsonb) AND lower(settings -> 'source' ->> 'user') = lower(%s)
);

-- name: tuning_of
-- What tuning said when it last made these choices.
SELECT detail FROM tuning_records WHERE choices <@ CAST(:choices AS jsonb) ORDER BY created_at DESC LIMIT 1;
