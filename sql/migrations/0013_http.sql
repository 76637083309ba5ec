CREATE TABLE item_labels (
    number integer PRIMARY KEY,
    attributes jsonb NOT NULL,
    digest bigint NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE item_labels IS 'Internal: our copy of the catalogue''s columns that `ease api` gives to anybody.';
COMMENT ON COLUMN item_labels.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_labels.attributes IS 'Its name, its picture and each of api.fields, as text. Blanks are left out.';
COMMENT ON COLUMN item_labels.digest IS 'A hash of the row that this was copied from, by which a change is found.';

CREATE TABLE log_receipts (
    receipt uuid PRIMARY KEY,
    expires_at timestamptz NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE log_receipts IS 'Internal: what `ease api` has logged lately, so that a call which is sent again adds nothing.';
COMMENT ON COLUMN log_receipts.receipt IS 'A hash of one event or showing.';
COMMENT ON COLUMN log_receipts.expires_at IS 'After this, an equal one counts again.';
