CREATE TABLE arrival_dates (
    number integer PRIMARY KEY,
    item_id {{item_id}} NOT NULL,
    first_event_at timestamptz,
    noticed_at timestamptz,
    is_from_stock boolean NOT NULL DEFAULT false,
    was_there_at_first boolean NOT NULL DEFAULT false,
    arrived_at timestamptz NOT NULL DEFAULT '-infinity'
) WITH (vacuum_truncate = false);
CREATE INDEX arrival_dates_newest ON arrival_dates (arrived_at DESC, item_id) INCLUDE (number);
COMMENT ON TABLE arrival_dates IS 'Internal: when each item arrived, for the list new.';
COMMENT ON COLUMN arrival_dates.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN arrival_dates.item_id IS 'Its id, which orders the items that arrived together.';
COMMENT ON COLUMN arrival_dates.first_event_at IS 'The time of its earliest row or sign of interest in any accepted night.';
COMMENT ON COLUMN arrival_dates.noticed_at IS 'When it was first found on offer.';
COMMENT ON COLUMN arrival_dates.is_from_stock IS 'Whether a stock or a catalogue was set then.';
COMMENT ON COLUMN arrival_dates.was_there_at_first IS 'Whether that was the first look at the items, so that it may be much older.';
COMMENT ON COLUMN arrival_dates.arrived_at IS 'The earlier of the two times, or -infinity if its arrival is unknown.';
