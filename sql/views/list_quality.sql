CREATE OR REPLACE VIEW list_quality AS
SELECT version, q.users, q.ndcg, q.ndcg_margin, q.trending, q.difference, q.margin, q.coverage, q.without_reminders
FROM version_records,
     jsonb_to_record(nullif(quality, 'null')) AS q (
         users integer,
         ndcg float8,
         ndcg_margin float8,
         trending float8,
         difference float8,
         margin float8,
         coverage float8,
         without_reminders float8
     )
WHERE jsonb_typeof(quality) = 'object';

COMMENT ON VIEW list_quality IS 'How each version''s way of making lists did on held-out rows.';
COMMENT ON COLUMN list_quality.version IS 'The version''s number.';
COMMENT ON COLUMN list_quality.users IS 'The number of users who were judged.';
COMMENT ON COLUMN list_quality.ndcg IS 'The NDCG@10 of their lists.';
COMMENT ON COLUMN list_quality.ndcg_margin IS 'Two standard errors of ndcg.';
COMMENT ON COLUMN list_quality.trending IS 'The NDCG@10 of trending items, for the same users.';
COMMENT ON COLUMN list_quality.difference IS 'ndcg less trending.';
COMMENT ON COLUMN list_quality.margin IS 'Two standard errors of the difference.';
COMMENT ON COLUMN list_quality.coverage IS 'The share of the items on offer that are in any top ten of the version itself.';
COMMENT ON COLUMN list_quality.without_reminders IS 'The NDCG@10 of lists that hold no reminder. NULL if no sign of interest counts.';
