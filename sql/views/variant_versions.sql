CREATE OR REPLACE VIEW variant_versions AS
SELECT variant, version, status, follows, created_at, is_kept, choices, training
FROM version_records
WHERE variant <> '';

COMMENT ON VIEW variant_versions IS 'The versions of the variants, which model_versions leaves out.';
COMMENT ON COLUMN variant_versions.variant IS 'The NAME of [variants.NAME].';
COMMENT ON COLUMN variant_versions.version IS 'The version''s number, as in checks and list_quality.';
COMMENT ON COLUMN variant_versions.status IS 'published or rejected.';
COMMENT ON COLUMN variant_versions.follows IS 'The version that was live when this one was made.';
COMMENT ON COLUMN variant_versions.created_at IS 'When it was made.';
COMMENT ON COLUMN variant_versions.is_kept IS 'Whether its lists and its artifact still exist.';
COMMENT ON COLUMN variant_versions.choices IS 'Its tuned values.';
COMMENT ON COLUMN variant_versions.training IS 'How its model was computed. The method is shared if it is the live version''s.';
