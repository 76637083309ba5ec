CREATE OR REPLACE VIEW recommendations AS
SELECT user_id, generate_subscripts(item_ids, 1) AS rank, unnest(item_ids) AS item_id, unnest(scores) AS score,
       unnest(because_item_ids) AS because_item_id, version
FROM user_lists
WHERE version = (SELECT version FROM live_version);

COMMENT ON VIEW recommendations IS 'Each user''s list, in the live version.';
COMMENT ON COLUMN recommendations.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN recommendations.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN recommendations.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN recommendations.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN recommendations.because_item_id IS 'The history or basket item that adds most to the score; for a user, in the first ten.';
COMMENT ON COLUMN recommendations.version IS 'The version''s number.';
