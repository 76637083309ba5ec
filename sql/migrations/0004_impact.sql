-- What the showings earned, experiments, and the variants that those compare.
CREATE TABLE credit_records (
    shown_at timestamptz NOT NULL,
    taken_at timestamptz NOT NULL,
    revenue float8,
    is_refund boolean NOT NULL,
    user_id {{user_id}} NOT NULL,
    item_id {{item_id}} NOT NULL,
    placement text NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX credit_records_user ON credit_records (user_id);
CREATE INDEX credit_records_shown ON credit_records (shown_at);
CREATE INDEX credit_records_taken ON credit_records (taken_at);

CREATE TABLE credited_days (source_day integer PRIMARY KEY, fingerprint bigint NOT NULL);
CREATE TABLE days_to_count (shown_at timestamptz NOT NULL);

CREATE TABLE placement_days (
    day date NOT NULL,
    placement text NOT NULL,
    experiment text,
    arm text,
    lists_shown bigint NOT NULL,
    users bigint NOT NULL,
    items_taken bigint,
    revenue float8,
    is_final boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);
CREATE INDEX placement_days_day ON placement_days (day, placement);

CREATE TABLE experiment_records (
    name text PRIMARY KEY,
    placements text[] NOT NULL,
    arms text[] NOT NULL,
    shares float8[] NOT NULL,
    bounds float8[] NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    basis text,
    is_final boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);

CREATE TABLE experiment_users (
    user_id {{user_id}},
    experiment text,
    arm text NOT NULL,
    shown_at timestamptz NOT NULL,
    PRIMARY KEY (user_id, experiment)
);

CREATE TABLE experiment_figures (
    experiment text,
    arm text,
    metric text,
    users integer NOT NULL,
    mean float8,
    lift float8,
    low float8,
    high float8,
    verdict text,
    plain_mean float8,
    summary text NOT NULL,
    PRIMARY KEY (experiment, arm, metric)
) WITH (vacuum_truncate = false);

CREATE TABLE variant_records (name text PRIMARY KEY, trouble text, stale_days date[] NOT NULL DEFAULT '{}');

ALTER TABLE credit_records REPLICA IDENTITY FULL;
ALTER TABLE days_to_count REPLICA IDENTITY FULL;
ALTER TABLE placement_days REPLICA IDENTITY FULL;

COMMENT ON TABLE credit_records IS 'Internal: each source row that is credited to a showing.';
COMMENT ON TABLE credited_days IS 'Internal: the source''s days, as they were when their rows were credited.';
COMMENT ON TABLE days_to_count IS 'Internal: moments whose days must be counted again in placement_days.';
COMMENT ON TABLE placement_days IS 'Internal: read placement_results.';
COMMENT ON TABLE experiment_records IS 'Internal: each experiment, as it was last applied.';
COMMENT ON TABLE experiment_users IS 'Internal: the users of each experiment, in their comparable form, with their first showing.';
COMMENT ON TABLE experiment_figures IS 'Internal: read experiment_results.';
COMMENT ON TABLE variant_records IS 'Internal: how each variant has fared.';

DO $body$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT attrelid::regclass AS relation, attname, coalesce(meaning, 'As in the view of this table.') AS meaning
        FROM pg_attribute LEFT JOIN (VALUES
            ('arm', 'The arm''s name.'),
            ('arms', 'The names of its arms, the control first.'),
            ('basis', 'A digest of what its figures were worked out from, once it has ended.'),
            ('bounds', 'Where each arm starts, between 0 and 1.'),
            ('ends_at', 'The first moment after it.'),
            ('experiment', 'The experiment''s name.'),
            ('fingerprint', 'The sum of the hashes of its rows.'),
            ('is_final', 'Whether its inputs are gone, so that its figures stay as they are.'),
            ('is_refund', 'Whether the row takes back some of a purchase, whose time it has.'),
            ('item_id', 'The item, in its comparable form.'),
            ('name', 'Its name in the settings.'),
            ('placement', 'The placement''s name.'),
            ('placements', 'Where it runs.'),
            ('revenue', 'What was earned, by source.revenue.'),
            ('shares', 'Each arm''s share of the users.'),
            ('shown_at', 'The time of the showing.'),
            ('source_day', 'The days since 1970, in UTC.'),
            ('stale_days', 'The days on which its lists were older than the live ones.'),
            ('starts_at', 'Its first moment.'),
            ('taken_at', 'The time of the source row.'),
            ('trouble', 'Why it is stale now.'),
            ('user_id', 'The user, in their comparable form.')
        ) AS meanings (name, meaning) ON attname = name
        WHERE attnum > 0 AND attrelid = ANY ('{
            credit_records, credited_days, days_to_count, placement_days, experiment_records, experiment_users,
            experiment_figures, variant_records
        }'::regclass[])
    LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', described.relation, described.attname, described.meaning);
    END LOOP;
END
$body$;
