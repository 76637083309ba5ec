-- An experiment keeps its definition apart from the time in which it was in force, and keeps its users' totals.
ALTER TABLE experiment_users ADD counted_from timestamptz, ADD earlier float8[], ADD revenue float8, ADD taken integer;

ALTER TABLE experiment_records
    DROP basis,
    ADD first_day date,
    ADD last_day date,
    ADD is_backdated boolean NOT NULL DEFAULT false,
    ADD digests jsonb NOT NULL DEFAULT '{}',
    ADD edits text[] NOT NULL DEFAULT '{}',
    ADD needs_users boolean NOT NULL DEFAULT false,
    ADD usual_users float8;

COMMENT ON COLUMN experiment_users.counted_from IS 'Their rows count from then on. It is their first showing, unless the arms were shown at different times.';
COMMENT ON COLUMN experiment_users.earlier IS 'Their revenue and their rows in the 4 and in the 16 weeks before the start.';
COMMENT ON COLUMN experiment_users.revenue IS 'What their rows earned, less refunds.';
COMMENT ON COLUMN experiment_users.taken IS 'The number of their rows.';
COMMENT ON COLUMN experiment_records.starts_at IS 'The first moment at which it was or will be in force.';
COMMENT ON COLUMN experiment_records.is_final IS 'Whether its time for corrections has passed, so that only an erasure changes its figures.';
COMMENT ON COLUMN experiment_records.first_day IS 'Its first day, as the settings give it.';
COMMENT ON COLUMN experiment_records.last_day IS 'Its last day, as the settings give it, or the day on which it was removed from them.';
COMMENT ON COLUMN experiment_records.is_backdated IS 'Whether showings count from before it was applied.';
COMMENT ON COLUMN experiment_records.digests IS 'A digest of each section of the settings that shapes its lists.';
COMMENT ON COLUMN experiment_records.edits IS 'Each edit of such a section while it ran, with its day.';
COMMENT ON COLUMN experiment_records.needs_users IS 'Whether an edit has changed which of the counted showings are its own.';
COMMENT ON COLUMN experiment_records.usual_users IS 'The users of a week before its start. The interval is tightest at that many.';
