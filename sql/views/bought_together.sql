CREATE OR REPLACE VIEW bought_together AS
SELECT item_id, generate_subscripts(item_ids, 1) AS rank, unnest(item_ids) AS other_item_id, unnest(scores) AS score,
       unnest(baskets) AS baskets, version
FROM item_pairs
WHERE version = (SELECT version FROM live_version);

COMMENT ON VIEW bought_together IS 'For each item, the others that share its baskets most often, in the live version.';
COMMENT ON COLUMN bought_together.item_id IS 'The item that is being looked at.';
COMMENT ON COLUMN bought_together.rank IS '1 is the best.';
COMMENT ON COLUMN bought_together.other_item_id IS 'An item that goes with it.';
COMMENT ON COLUMN bought_together.score IS 'The share of the item''s baskets that held the other, times its boost. Recent baskets count more.';
COMMENT ON COLUMN bought_together.baskets IS 'How many baskets held both.';
COMMENT ON COLUMN bought_together.version IS 'The live version.';
