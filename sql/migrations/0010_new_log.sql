-- The log knows visitors, and takes events.
ALTER TABLE showing_records ADD visitor text;

CREATE INDEX showing_records_visitor ON showing_records (visitor, placement, shown_at) WHERE visitor IS NOT NULL;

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
