CREATE OR REPLACE VIEW run_history AS
SELECT run, command, status, version, finished_at, rows_read, seconds, detail FROM run_records;

COMMENT ON VIEW run_history IS 'Every run and every switch of version, failed ones too.';
COMMENT ON COLUMN run_history.run IS 'The run''s number.';
COMMENT ON COLUMN run_history.command IS 'run, dry-run, tune, refresh, rollback, promote or forget.';
COMMENT ON COLUMN run_history.status IS 'published, rejected or withheld; a run may also be unchanged, done or failed.';
COMMENT ON COLUMN run_history.version IS 'The version''s number.';
COMMENT ON COLUMN run_history.finished_at IS 'When the run ended.';
COMMENT ON COLUMN run_history.rows_read IS 'Source rows that crossed the wire.';
COMMENT ON COLUMN run_history.seconds IS 'The time of each stage.';
COMMENT ON COLUMN run_history.detail IS 'What was found, in words.';
