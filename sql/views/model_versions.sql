-- The outer join lets an index find the live version, however long the history is.
CREATE OR REPLACE VIEW model_versions AS
SELECT r.version, r.status,
       l.version IS NOT NULL AS is_live,
       r.created_at, r.settings, r.metrics,
       CASE WHEN r.is_kept THEN r.artifact END AS artifact,
       r.is_kept, r.trained_as, r.was_promoted, r.was_rolled_back, r.users, r.items, r.interactions,
       r.source_rows, r.choices, r.training, r.intervals
FROM version_records AS r
LEFT JOIN live_version AS l ON l.version = r.version
WHERE r.variant = '';

COMMENT ON VIEW model_versions IS 'Every version that was trained or refreshed, with its verdict.';
COMMENT ON COLUMN model_versions.version IS 'The version''s number.';
COMMENT ON COLUMN model_versions.status IS 'published, rejected or withheld.';
COMMENT ON COLUMN model_versions.is_live IS 'Whether readers get this version.';
COMMENT ON COLUMN model_versions.created_at IS 'When this row was written.';
COMMENT ON COLUMN model_versions.settings IS 'The settings that the version was made with. Each text of SQL is shown as (hidden).';
COMMENT ON COLUMN model_versions.metrics IS 'Ranking metrics, by model and then by name.';
COMMENT ON COLUMN model_versions.artifact IS 'The folder or URL of the stored model; NULL once it has expired.';
COMMENT ON COLUMN model_versions.is_kept IS 'Whether the lists and the artifact still exist.';
COMMENT ON COLUMN model_versions.trained_as IS 'The version whose model this is: itself, unless it is a refresh.';
COMMENT ON COLUMN model_versions.was_promoted IS 'Whether a person published it on purpose.';
COMMENT ON COLUMN model_versions.was_rolled_back IS 'Whether a rollback took it from readers.';
COMMENT ON COLUMN model_versions.users IS 'The number of users in R.';
COMMENT ON COLUMN model_versions.items IS 'The number of items in R.';
COMMENT ON COLUMN model_versions.interactions IS 'The number of non-zero entries in R.';
COMMENT ON COLUMN model_versions.source_rows IS 'The number of source rows that R was built from.';
COMMENT ON COLUMN model_versions.choices IS 'The values of lambda, recency, trend and blend. Half-lives are in days.';
COMMENT ON COLUMN model_versions.training IS 'How the model was computed: kind, solver, precision, and update or refit.';
COMMENT ON COLUMN model_versions.intervals IS '95% bootstrap intervals of the metrics.';
