CREATE OR REPLACE VIEW live_metrics AS
SELECT version, measured_at, users, metrics FROM live_metric_records;

COMMENT ON VIEW live_metrics IS 'Lists that were live, scored against what users did afterwards.';
COMMENT ON COLUMN live_metrics.version IS 'The version''s number.';
COMMENT ON COLUMN live_metrics.measured_at IS 'When the lists were scored.';
COMMENT ON COLUMN live_metrics.users IS 'The number of users who were judged.';
COMMENT ON COLUMN live_metrics.metrics IS 'Ranking metrics, by model and then by name.';
