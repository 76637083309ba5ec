-- What may be shown now. These tables belong to no version, and they only ever take entries away.
CREATE TABLE numbered_items (
    number integer PRIMARY KEY,
    item_id {{item_id}} NOT NULL UNIQUE,
    is_offered boolean NOT NULL
) WITH (vacuum_truncate = false);
-- Every entry of every list is looked up here, so the index alone gives the answer.
CREATE UNIQUE INDEX numbered_items_offered ON numbered_items (number) INCLUDE (item_id) WHERE is_offered;

COMMENT ON TABLE numbered_items IS 'Internal: the items that a version or a rule names.';
COMMENT ON COLUMN numbered_items.number IS 'What all other tables call the item. It is the same in every version.';
COMMENT ON COLUMN numbered_items.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN numbered_items.is_offered IS 'Whether it is in the catalogue, is eligible, and has a boost above 0.';

-- Most shops count their items from 1, and such an id serves as its own number. While it is on offer, the lists that are
-- read most need not look it up.
CREATE TABLE item_filter (needs_lookup varbit NOT NULL, exact_below integer NOT NULL) WITH (vacuum_truncate = false);
ALTER TABLE item_filter REPLICA IDENTITY FULL, ALTER needs_lookup SET STORAGE PLAIN, ALTER needs_lookup SET STATISTICS 0;
INSERT INTO item_filter VALUES ('1', 0);
ANALYZE item_filter;

COMMENT ON TABLE item_filter IS 'Internal: one row that spares most lookups in numbered_items.';
COMMENT ON COLUMN item_filter.needs_lookup IS 'If the bit at a number modulo the length is 0, that item is on offer, and the number is its id.';
COMMENT ON COLUMN item_filter.exact_below IS 'For a smaller number, a bit of 1 can only mean that the item is not on offer.';

CREATE TABLE banned_pairs (
    user_id {{user_id}} NOT NULL,
    number integer NOT NULL,
    PRIMARY KEY (user_id, number)
) WITH (vacuum_truncate = false);

COMMENT ON TABLE banned_pairs IS 'Internal: the answer of publish.exclude.';
COMMENT ON COLUMN banned_pairs.user_id IS 'The user, as that query spells them.';
COMMENT ON COLUMN banned_pairs.number IS 'The item that they must not get.';

CREATE TABLE rule_records (
    name text PRIMARY KEY,
    fingerprint text,
    is_set boolean NOT NULL DEFAULT false,
    read_at timestamptz,
    changed_at timestamptz,
    trouble text,
    figures jsonb NOT NULL DEFAULT '{}'
);
INSERT INTO rule_records (name) VALUES ('stock'), ('bans');

COMMENT ON TABLE rule_records IS 'Internal: how each rule was last read and applied.';
COMMENT ON COLUMN rule_records.name IS 'stock, bans, or the key of the query in the settings.';
COMMENT ON COLUMN rule_records.fingerprint IS 'That of the answer that readers get, or NULL if they get only part of one.';
COMMENT ON COLUMN rule_records.is_set IS 'Whether a query gave that answer. Without one, every item is on offer.';
COMMENT ON COLUMN rule_records.read_at IS 'When the latest reading began.';
COMMENT ON COLUMN rule_records.changed_at IS 'When a reading last changed what readers get.';
COMMENT ON COLUMN rule_records.trouble IS 'Why the latest reading was refused, or failed.';
COMMENT ON COLUMN rule_records.figures IS 'For each check, the largest change that was accepted on each recent day.';
