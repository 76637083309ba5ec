CREATE TABLE picked_items (
    placement text NOT NULL,
    page_number integer NOT NULL,
    number integer NOT NULL,
    place integer NOT NULL,
    PRIMARY KEY (placement, page_number, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE picked_items IS 'Internal: the answer of a placement''s picks.';
COMMENT ON COLUMN picked_items.placement IS 'The placement''s name.';
COMMENT ON COLUMN picked_items.page_number IS 'The page''s item, as numbered_items numbers it.';
COMMENT ON COLUMN picked_items.number IS 'The item to show there.';
COMMENT ON COLUMN picked_items.place IS 'The first row of the answer that has this pair.';

ALTER TABLE placement_records ADD has_picks boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN placement_records.has_picks IS 'Whether it has rows in picked_items.';

ALTER TABLE experiment_records ADD placement_arms text[] NOT NULL DEFAULT '{}';
COMMENT ON COLUMN experiment_records.placement_arms IS 'Those of its arms that name a placement.';

ALTER TYPE list_request ADD ATTRIBUTE logged_as text;
COMMENT ON COLUMN list_request.logged_as IS 'The placement that the caller named, under which the list is logged. An arm may show another.';
