-- The schema records whose rows are refused, and how the reading of today's events fares.

ALTER TABLE version_records ADD refused_days_until float8;

COMMENT ON COLUMN version_records.refused_days_until IS 'How far its night has read the last day that it refused for a kind of event, in seconds since 1970.';

ALTER TABLE today_state
    ADD refused_version integer,
    ADD refused_days_until float8;

COMMENT ON COLUMN today_state.refused_version IS 'The newest trained version whose rows are refused. They count again once it or a later one is live.';
COMMENT ON COLUMN today_state.refused_days_until IS 'How far a night has read the last day that is refused for a kind of event. No promotion lets those rows count.';

CREATE TABLE today_troubles (
    name text PRIMARY KEY,
    detail text NOT NULL,
    found_at timestamptz NOT NULL DEFAULT now(),
    is_sent boolean NOT NULL DEFAULT false,
    has_passed boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);

COMMENT ON TABLE today_troubles IS 'Internal: what is wrong with the reading of today''s events.';
COMMENT ON COLUMN today_troubles.name IS 'Its name among the warnings.';
COMMENT ON COLUMN today_troubles.detail IS 'What a person is told.';
COMMENT ON COLUMN today_troubles.found_at IS 'When it was first recorded.';
COMMENT ON COLUMN today_troubles.is_sent IS 'Whether the webhook has been told of it.';
COMMENT ON COLUMN today_troubles.has_passed IS 'Whether it is over. The row then stays until the webhook has been told that too.';

-- An earlier release did not record its versions' newest rows, but none is later than their training.
UPDATE today_state
SET (refused_until, refused_version) = (
    SELECT date_part('epoch', max(trained_at)), max(trained_as)
    FROM version_records
    WHERE variant = ''
      AND NOT is_dry_run
      AND trained_as > (SELECT trained_as FROM version_records JOIN live_version USING (version))
);
