CREATE OR REPLACE VIEW checks AS
SELECT version, name, outcome, value, limit_value, detail FROM check_records;

COMMENT ON VIEW checks IS 'What the gate found for each version.';
COMMENT ON COLUMN checks.version IS 'The version''s number.';
COMMENT ON COLUMN checks.name IS 'The check.';
COMMENT ON COLUMN checks.outcome IS 'passed, warned, failed or skipped.';
COMMENT ON COLUMN checks.value IS 'What the check measured.';
COMMENT ON COLUMN checks.limit_value IS 'What the value was held against.';
COMMENT ON COLUMN checks.detail IS 'What was found, in words.';
