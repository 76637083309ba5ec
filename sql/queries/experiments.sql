-- name: experiments
-- As they were last applied, the latest first.
SELECT name, placements, arms, shares, starts_at, ends_at, basis, is_final FROM experiment_records ORDER BY starts_at DESC, name;

-- name: record_experiment
-- A new one, or an edit.
INSERT INTO experiment_records VALUES (:name, :placements, :arms, :shares, CAST(:bounds AS float8[]), :starts_at, :ends_at)
ON CONFLICT (name) DO UPDATE SET (placements, arms, shares, bounds, starts_at, ends_at) = (
    excluded.placements, excluded.arms, excluded.shares, excluded.bounds, excluded.starts_at, excluded.ends_at
);

-- name: has_showings
-- Whether an experiment has had any.
SELECT EXISTS (SELECT FROM experiment_figures WHERE experiment = e.name AND users > 0) OR EXISTS (
    SELECT FROM showing_records WHERE shown_at >= e.starts_at AND shown_at < e.ends_at AND placement = ANY (e.placements)
)
FROM experiment_records AS e WHERE name = :name;

-- name: end_experiment
-- Its results stay.
UPDATE experiment_records SET ends_at = now() WHERE name = :name;

-- name: drop_experiment
-- One that never had a showing.
WITH figures AS (DELETE FROM experiment_figures WHERE experiment = :name) DELETE FROM experiment_records WHERE name = :name;

-- name: enter_users
-- Each user who has a showing in a range of numbers, with their first one.
INSERT INTO experiment_users AS u
SELECT first.user_id, first.name, arm_of(e, user_text(first.user_id)), first.shown_at
FROM (
    SELECT comparable_user(s.user_id) AS user_id, e.name, min(s.shown_at) AS shown_at
    FROM showing_records AS s JOIN experiment_records AS e
      ON s.placement = ANY (e.placements) AND s.shown_at >= e.starts_at AND s.shown_at < e.ends_at
    WHERE s.showing > :counted AND s.showing <= :last AND s.user_id IS NOT NULL AND NOT e.is_final
    GROUP BY 1, 2
) AS first JOIN experiment_records AS e USING (name)
ON CONFLICT (user_id, experiment) DO UPDATE SET shown_at = excluded.shown_at WHERE excluded.shown_at < u.shown_at;

-- name: users_of_experiment
-- One row of three arrays. The arms count from 0.
SELECT coalesce(array_agg(CAST(u.user_id AS text) ORDER BY u.user_id), '{}') AS users,
       coalesce(array_agg(array_position(e.arms, u.arm) - 1 ORDER BY u.user_id), '{}') AS arms,
       coalesce(array_agg(date_part('epoch', u.shown_at) ORDER BY u.user_id), '{}') AS first_shown
FROM experiment_users AS u JOIN experiment_records AS e ON e.name = u.experiment WHERE e.name = :name AND u.shown_at < e.ends_at;

-- name: drop_figures
-- Before they are written again.
WITH figures AS (DELETE FROM experiment_figures WHERE experiment = :name) UPDATE experiment_records SET basis = :basis WHERE name = :name;

-- name: record_figures
-- Of one arm and metric.
INSERT INTO experiment_figures VALUES (:experiment, :arm, :metric, :users, :mean, :lift, :low, :high, :verdict, :plain_mean, :summary);

-- name: close_experiments
-- Those that have users, and either ended before the log now starts, or started before the source does.
WITH closed AS (
    UPDATE experiment_records AS e SET is_final = true
    WHERE NOT is_final AND (ends_at < CAST(:log_start AS timestamptz) OR (ends_at < now() AND starts_at < CAST(:source_start AS timestamptz)))
      AND EXISTS (SELECT FROM experiment_figures WHERE experiment = e.name AND users > 0)
    RETURNING name
)
DELETE FROM experiment_users WHERE experiment = ANY (ARRAY(SELECT name FROM closed)) AND EXISTS (SELECT FROM closed);

-- name: experiment_results
-- In the order of the experiments and of their arms.
SELECT r.* FROM experiment_results AS r JOIN experiment_records AS e ON e.name = r.experiment
ORDER BY e.starts_at DESC, e.name, r.metric, array_position(e.arms, r.arm);

-- name: placement_totals
-- The last four weeks that have any showing.
SELECT placement, arm, min(day) AS since, max(day) AS until, CAST(sum(lists_shown) AS bigint) AS lists_shown,
       CAST(sum(items_taken) AS bigint) AS items_taken, sum(revenue) AS revenue
FROM placement_days WHERE day > (SELECT max(day) FROM placement_days) - 28 GROUP BY 1, 2 ORDER BY 1, 2 NULLS FIRST;
