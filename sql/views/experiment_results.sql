CREATE OR REPLACE VIEW experiment_results AS
SELECT f.experiment, f.arm, f.metric, f.users, f.mean, f.lift, f.low, f.high, f.verdict, f.plain_mean, f.summary,
       ARRAY(
           SELECT day
           FROM variant_records AS v, unnest(v.stale_days) AS day
           WHERE v.name = CASE
                     WHEN f.arm = ANY (e.placement_arms) THEN (
                         SELECT p.variant FROM placement_records AS p WHERE p.name = f.arm
                     )
                     ELSE f.arm
                 END
             AND day BETWEEN (e.starts_at AT TIME ZONE 'UTC')::date AND (e.ends_at AT TIME ZONE 'UTC')::date
           ORDER BY day
       ) AS stale_days
FROM experiment_figures AS f
JOIN experiment_records AS e ON e.name = f.experiment;

COMMENT ON VIEW experiment_results IS 'Each arm''s lift over the control, with an interval that holds however often it is read.';
COMMENT ON COLUMN experiment_results.experiment IS 'The experiment''s name.';
COMMENT ON COLUMN experiment_results.arm IS 'The arm''s name.';
COMMENT ON COLUMN experiment_results.metric IS 'revenue or rows, for each user or visitor from their first showing on.';
COMMENT ON COLUMN experiment_results.users IS 'How many users had a showing in this arm, or how many visitors.';
COMMENT ON COLUMN experiment_results.mean IS 'The mean for a user, with outliers capped and adjusted for earlier behaviour.';
COMMENT ON COLUMN experiment_results.lift IS 'The difference from the control, as a share of the control''s mean.';
COMMENT ON COLUMN experiment_results.low IS 'The lower end of the lift''s interval, or NULL while there is none.';
COMMENT ON COLUMN experiment_results.high IS 'Its upper end.';
COMMENT ON COLUMN experiment_results.verdict IS 'better, worse or undecided. It is NULL for the control.';
COMMENT ON COLUMN experiment_results.plain_mean IS 'The mean as it is.';
COMMENT ON COLUMN experiment_results.summary IS 'The result in a sentence.';
COMMENT ON COLUMN experiment_results.stale_days IS 'The days, in UTC, on which a variant''s lists were older than the live ones.';
