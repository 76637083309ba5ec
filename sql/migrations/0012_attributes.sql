CREATE TABLE item_attributes (
    number integer PRIMARY KEY,
    attributes jsonb NOT NULL,
    digest bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = false);
COMMENT ON TABLE item_attributes IS 'Internal: our copy of the columns that catalog.attributes names.';
COMMENT ON COLUMN item_attributes.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_attributes.attributes IS 'Its value of each attribute that is not NULL. Dates and times are seconds.';
COMMENT ON COLUMN item_attributes.digest IS 'A hash of the row that this was copied from, by which a change is found.';

CREATE TABLE attribute_layout (
    types jsonb NOT NULL,
    timezone text NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE attribute_layout REPLICA IDENTITY FULL;
INSERT INTO attribute_layout VALUES ('{}', 'UTC');
COMMENT ON TABLE attribute_layout IS 'Internal: one row that says what item_attributes holds.';
COMMENT ON COLUMN attribute_layout.types IS 'The type of each attribute, by its name.';
COMMENT ON COLUMN attribute_layout.timezone IS 'The zone on whose clock the times are kept.';

CREATE TABLE attribute_rules (
    placement text PRIMARY KEY,
    where_text text,
    where_sql text,
    where_reads_page boolean NOT NULL,
    boost_text text,
    boost_sql text,
    boost_reads_page boolean NOT NULL,
    max_per jsonb NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE attribute_rules IS 'Internal: the last good where, boost and max_per of each placement that has any.';
COMMENT ON COLUMN attribute_rules.placement IS 'The NAME of [placements.NAME].';
COMMENT ON COLUMN attribute_rules.where_text IS 'The condition, as the settings have it.';
COMMENT ON COLUMN attribute_rules.where_sql IS 'The same, compiled.';
COMMENT ON COLUMN attribute_rules.where_reads_page IS 'Whether it names an attribute of the page''s items.';
COMMENT ON COLUMN attribute_rules.boost_text IS 'The factor on a score, as the settings have it.';
COMMENT ON COLUMN attribute_rules.boost_sql IS 'The same, compiled.';
COMMENT ON COLUMN attribute_rules.boost_reads_page IS 'Whether it names an attribute of the page''s items.';
COMMENT ON COLUMN attribute_rules.max_per IS 'The most entries that may share a value, by the attribute''s name.';
