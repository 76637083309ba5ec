CREATE OR REPLACE VIEW similar_items AS
SELECT item_id, generate_series(1, shown) AS rank, unnest(item_ids[:shown]) AS similar_item_id,
       unnest(scores[:shown]) AS score, version
FROM item_lists
WHERE version = (SELECT version FROM live_version);

COMMENT ON VIEW similar_items IS 'Each item''s strongest positive weights, in the live version.';
COMMENT ON COLUMN similar_items.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN similar_items.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN similar_items.similar_item_id IS 'An item that goes with item_id.';
COMMENT ON COLUMN similar_items.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN similar_items.version IS 'The version''s number.';
