-- The log knows visitors, and takes events.
ALTER TABLE showing_records ADD visitor text;

-- The expression is the body of visitor_key, since the ledger and an erasure know a visitor only by that.
CREATE INDEX showing_records_visitor
ON showing_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), placement, shown_at)
WHERE hashtextextended(nullif(visitor COLLATE "C", ''), 0) IS NOT NULL;

COMMENT ON COLUMN showing_records.visitor IS 'The browser or the device, as the application names it.';

ALTER TABLE experiment_records ADD unit text NOT NULL DEFAULT 'user';

COMMENT ON COLUMN experiment_records.unit IS 'Whether users or visitors are split into arms.';

CREATE TABLE event_records (
    event_number bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME event_records_event_number_seq) PRIMARY KEY,
    happened_at timestamptz NOT NULL,
    kind text NOT NULL,
    user_id {{user_id}},
    visitor text,
    item_id {{item_id}} NOT NULL,
    placement text
) WITH (vacuum_truncate = false);

CREATE INDEX event_records_time ON event_records (happened_at);

COMMENT ON TABLE event_records IS 'Internal: what log_event wrote.';
COMMENT ON COLUMN event_records.event_number IS 'It counts up as rows are written.';
COMMENT ON COLUMN event_records.happened_at IS 'When it happened.';
COMMENT ON COLUMN event_records.kind IS 'The NAME of [events.NAME].';
COMMENT ON COLUMN event_records.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN event_records.visitor IS 'The browser or the device, as the application names it.';
COMMENT ON COLUMN event_records.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN event_records.placement IS 'The placement on whose list it was a click.';

CREATE TABLE loggable_kinds (
    name text PRIMARY KEY,
    has_table boolean NOT NULL,
    keep_seconds float8 NOT NULL,
    closed_at timestamptz
);

COMMENT ON TABLE loggable_kinds IS 'Internal: each kind of event as it was last applied, and each that has left rows.';
COMMENT ON COLUMN loggable_kinds.name IS 'The NAME of [events.NAME].';
COMMENT ON COLUMN loggable_kinds.has_table IS 'Whether it is read from a table or a query.';
COMMENT ON COLUMN loggable_kinds.keep_seconds IS 'How far back its events count.';
COMMENT ON COLUMN loggable_kinds.closed_at IS 'Since when log_event refuses it, or NULL if that takes it.';

ALTER TABLE credit_records
    ALTER user_id DROP NOT NULL,
    ADD visitor text,
    ADD was_logged_out boolean NOT NULL DEFAULT false,
    ADD is_guests boolean NOT NULL DEFAULT false;

CREATE INDEX credit_records_visitor ON credit_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0))
WHERE hashtextextended(nullif(visitor COLLATE "C", ''), 0) IS NOT NULL;

COMMENT ON COLUMN credit_records.user_id IS 'The row''s user, or else the showing''s, in their comparable form.';
COMMENT ON COLUMN credit_records.visitor IS 'The showing''s visitor.';
COMMENT ON COLUMN credit_records.was_logged_out IS 'Whether the showing had no user.';
COMMENT ON COLUMN credit_records.is_guests IS 'Whether the source row had no user.';
