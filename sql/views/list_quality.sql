CREATE OR REPLACE VIEW list_quality AS
SELECT version, q.users, q.ndcg, q.ndcg_margin, q.trending, q.difference, q.margin, q.coverage, q.without_reminders,
       t.moments AS today_moments, t."without" AS ndcg_without_today, t.ndcg AS ndcg_with_today,
       t.margin AS today_margin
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
     ),
     jsonb_to_record(nullif(choices -> 'today_gain', 'null')) AS t (
         moments integer,
         "without" float8,
         ndcg float8,
         margin float8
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
COMMENT ON COLUMN list_quality.today_moments IS 'The moments at which tuning judged everybody''s latest events, or NULL if it did not.';
COMMENT ON COLUMN list_quality.ndcg_without_today IS 'The NDCG@10 at those moments, from the night and the person''s own events.';
COMMENT ON COLUMN list_quality.ndcg_with_today IS 'The same with everybody''s latest events.';
COMMENT ON COLUMN list_quality.today_margin IS 'A difference between those two that is within this may be chance.';
