COMMENT ON TYPE recommended_item IS 'A row of recommend() or recommend_for_items().';

COMMENT ON TABLE ease_schema_version IS 'Internal: the last migration applied.';
COMMENT ON TABLE installation IS 'Internal: this schema''s identity and id types.';
COMMENT ON TABLE version_records IS 'Internal: read model_versions.';
COMMENT ON TABLE live_version IS 'Internal: the one row that says which version readers get.';
COMMENT ON TABLE check_records IS 'Internal: read checks.';
COMMENT ON TABLE run_records IS 'Internal: read run_history.';
COMMENT ON TABLE tuning_records IS 'Internal: tuned values, for later nights to reuse.';
COMMENT ON TABLE live_metric_records IS 'Internal: read live_metrics.';
COMMENT ON TABLE erased_users IS 'Internal: users that every run must leave out.';
COMMENT ON TABLE user_lists IS 'Internal: read recommendations.';
COMMENT ON TABLE item_lists IS 'Internal: read similar_items.';
COMMENT ON TABLE popular_lists IS 'Internal: read popular_items.';

-- A column's name means the same in every relation above, so each is described once.
DO $body$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('COMMENT ON COLUMN %s.%I IS %L', attrelid::regclass, attname, meaning)
        FROM pg_attribute JOIN (VALUES
            ('artifact', 'The folder or URL of the stored model; NULL in model_versions once it has expired.'),
            ('because_item_id', 'The history or basket item that adds most to the score; for a user, in the first ten.'),
            ('because_item_ids', 'The reason for each of the first ten entries.'),
            ('blocked_popular_ranks', 'Ranks in the popular list that this user must not get.'),
            ('choices', 'The values of lambda, recency, trend and blend. Half-lives are in days.'),
            ('command', 'run, dry-run, tune, refresh, rollback, promote or forget.'),
            ('created_at', 'When this row was written.'),
            ('data_clock', 'The newest time in the data, in seconds since 1970.'),
            ('detail', 'What was found, in words.'),
            ('digests', 'Fingerprints of the data, settings and rules that the version came from.'),
            ('finished_at', 'When the run ended.'),
            ('has_lists', 'False if the weights were unfit to score with.'),
            ('id', 'Keeps this schema''s artifacts apart from another''s.'),
            ('id_digest', 'SHA-256 of the erased id''s text.'),
            ('interactions', 'The number of non-zero entries in R.'),
            ('intervals', '95% bootstrap intervals of the metrics.'),
            ('is_held', 'Whether new versions are withheld until a promotion.'),
            ('is_kept', 'Whether the lists and the artifact still exist.'),
            ('item_id', 'The item, as in the source.'),
            ('item_ids', 'The list''s items, best first.'),
            ('item_type', 'The SQL type of item ids.'),
            ('items', 'The number of items in R.'),
            ('limit_value', 'What the value was held against.'),
            ('measured_at', 'When the lists were scored.'),
            ('metrics', 'Ranking metrics, by model and then by name.'),
            ('name', 'The check.'),
            ('outcome', 'passed, warned, failed or skipped.'),
            ('position', 'The order in which checks are shown.'),
            ('predates_erasure', 'Whether the weights were trained before the latest erasure.'),
            ('profile', 'What the gate needs in order to judge a successor.'),
            ('rank', 'The place in the list, from 1.'),
            ('rows_read', 'Source rows that crossed the wire.'),
            ('run', 'The run''s number.'),
            ('score', 'Higher is better. Comparable only within one list and source.'),
            ('scores', 'The score of each entry.'),
            ('seconds', 'The time of each stage.'),
            ('settings', 'The settings that the version was made with.'),
            ('settings_digest', 'A fingerprint of the settings that were tuned for.'),
            ('shown', 'How many entries similar_items shows. Baskets use them all.'),
            ('source', 'personal, or popular for an entry that fills the list up.'),
            ('source_rows', 'The number of source rows that R was built from.'),
            ('status', 'published, rejected or withheld; a run may also be unchanged, done or failed.'),
            ('trained_as', 'The version whose model this is: itself, unless it is a refresh.'),
            ('trained_at', 'When the model was trained.'),
            ('training', 'How the model was computed: kind, solver, precision, and update or refit.'),
            ('user_id', 'The user, as in the source.'),
            ('user_type', 'The SQL type of user ids.'),
            ('users', 'The number of users in R, or in live_metrics the number judged.'),
            ('value', 'What the check measured.'),
            ('version', 'The version''s number.'),
            ('version_num', 'The migration''s number.'),
            ('was_promoted', 'Whether a person published it on purpose.'),
            ('was_rolled_back', 'Whether a rollback took it from readers.')
        ) AS meanings (name, meaning) ON attname = name
        WHERE attrelid = ANY ('{
            recommended_item, ease_schema_version, installation, version_records, live_version, check_records,
            run_records, tuning_records, live_metric_records, erased_users, user_lists, item_lists, popular_lists
        }'::regclass[])
    LOOP
        EXECUTE statement;
    END LOOP;
END
$body$;
