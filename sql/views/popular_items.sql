CREATE OR REPLACE VIEW popular_items AS
SELECT generate_subscripts(item_ids, 1) AS rank, unnest(item_ids) AS item_id, unnest(scores) AS score, version
FROM popular_lists
WHERE version = (SELECT version FROM live_version);

COMMENT ON VIEW popular_items IS 'The items with the most users, recent ones weighing more, in the live version.';
COMMENT ON COLUMN popular_items.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN popular_items.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN popular_items.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN popular_items.version IS 'The version''s number.';
