ALTER TYPE page_so_far ADD ATTRIBUTE families integer[], ADD ATTRIBUTE families_version integer;
COMMENT ON COLUMN page_so_far.families IS 'The families of the items that they show.';
COMMENT ON COLUMN page_so_far.families_version IS 'The version that numbers those families, or NULL if they must be looked up.';

CREATE TYPE page_spot AS (
    placement placement_records,
    scoring version_scoring,
    arm text,
    placement_arms text[]
);
COMMENT ON TYPE page_spot IS 'Internal: what a request for a placement starts from.';
COMMENT ON COLUMN page_spot.placement IS 'The placement that the caller named.';
COMMENT ON COLUMN page_spot.scoring IS 'The live version.';
COMMENT ON COLUMN page_spot.arm IS 'The asker''s arm, while an experiment runs on the placement.';
COMMENT ON COLUMN page_spot.placement_arms IS 'Those of that experiment''s arms that name a placement.';

ALTER TYPE page_so_far ADD ATTRIBUTE spot page_spot, ADD ATTRIBUTE visited integer[];
COMMENT ON COLUMN page_so_far.spot IS 'The placement that comes next, if it has been looked up.';
COMMENT ON COLUMN page_so_far.visited IS 'The numbers of those of the page''s own items that the live version knows.';
