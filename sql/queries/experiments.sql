-- name: experiments
-- Give the experiments as they were last applied, the latest first.
SELECT name, placements, arms, shares, first_day, last_day, starts_at, ends_at, is_backdated, digests, unit, edits,
       is_final, placement_arms
FROM experiment_records
ORDER BY first_day DESC, starts_at DESC, name;

-- name: running_experiments
-- Give the names of the experiments that are in force now.
SELECT name FROM experiment_records AS e WHERE is_running(e);

-- name: record_experiment
-- Record a new experiment, or an edit. An edit that changes which of the past showings are the experiment's has its
-- users entered again.
INSERT INTO experiment_records AS e (
    name, placements, arms, shares, bounds, first_day, last_day, starts_at, ends_at, is_backdated, digests,
    edits, unit, placement_arms, needs_users
)
VALUES (
    :name, :placements, :arms, :shares,
    CAST(:bounds AS float8[]),
    :first_day, :last_day, :starts_at, :ends_at, :is_backdated,
    CAST(:digests AS jsonb),
    CAST(:edits AS text[]),
    :unit,
    CAST(:placement_arms AS text[]),
    true
)
ON CONFLICT (name) DO UPDATE
SET (placements, arms, shares, bounds, first_day, last_day, starts_at, ends_at, is_backdated, digests, edits) = (
        excluded.placements, excluded.arms, excluded.shares, excluded.bounds, excluded.first_day,
        excluded.last_day, excluded.starts_at, excluded.ends_at, excluded.is_backdated, excluded.digests,
        excluded.edits
    ),
    unit = excluded.unit,
    placement_arms = excluded.placement_arms,
    needs_users = e.needs_users
        OR (e.placements, e.starts_at, e.ends_at) <> (excluded.placements, excluded.starts_at, excluded.ends_at);

-- name: has_showings
-- Say whether an experiment has had any showings that count.
SELECT EXISTS (SELECT FROM experiment_figures WHERE experiment = e.name AND users > 0)
    OR EXISTS (
           SELECT FROM showing_records
           WHERE shown_at >= e.starts_at
             AND shown_at < e.ends_at
             AND placement = ANY (e.placements)
             AND CASE e.unit WHEN 'visitor' THEN visitor IS NOT NULL ELSE user_id IS NOT NULL END
       )
FROM experiment_records AS e
WHERE name = :name;

-- name: drop_experiment
-- Delete an experiment that never had a showing.
WITH figures AS (
    DELETE FROM experiment_figures WHERE experiment = :name
)
DELETE FROM experiment_records
WHERE name = :name;

-- name: take_edited_experiments
-- Give the experiments whose users must be entered again, and clear that mark. They lose the users who are no longer
-- theirs, and their days are counted again.
WITH edited AS (
    UPDATE experiment_records
    SET needs_users = false
    WHERE needs_users
    RETURNING name, starts_at, ends_at
), outside AS (
    DELETE FROM experiment_users AS u
    USING edited
    WHERE u.experiment = edited.name AND u.shown_at >= edited.ends_at
), visitors_outside AS (
    DELETE FROM experiment_visitors AS v
    USING edited
    WHERE v.experiment = edited.name AND v.shown_at >= edited.ends_at
), days AS (
    INSERT INTO days_to_count
    SELECT DISTINCT d.starts_at
    FROM counted_days AS d
    JOIN edited ON d.ends_at > edited.starts_at
)
SELECT name
FROM edited;

-- name: enter_users
-- Enter each user who has a showing of an experiment, with the time of their first one. Only the showings whose numbers
-- are above `counted` and up to `last` are read.
INSERT INTO experiment_users AS u (user_id, experiment, arm, shown_at)
SELECT first.user_id, e.name, arm_of(e, user_text(first.user_id)), first.shown_at
FROM experiment_records AS e,
     (
         SELECT comparable_user(user_id) AS user_id, min(shown_at) AS shown_at
         FROM showing_records
         WHERE showing > :counted
           AND showing <= :last
           AND user_id IS NOT NULL
           AND placement = ANY (:placements)
           AND shown_at >= :starts_at
           AND shown_at < :ends_at
         GROUP BY 1
     ) AS first
WHERE e.name = :name
ON CONFLICT (user_id, experiment) DO UPDATE
SET shown_at = excluded.shown_at
WHERE excluded.shown_at < u.shown_at;

-- name: users_of_experiment
-- Give an experiment's users, or its visitors' keys, as one row of arrays. The arms count from 0.
SELECT coalesce(array_agg(id), '{}') AS users,
       coalesce(array_agg(arm), '{}') AS arms,
       coalesce(array_agg(date_part('epoch', shown_at)), '{}') AS first_shown,
       coalesce(array_agg(date_part('epoch', counted_from)), '{}') AS counted_from,
       coalesce(array_agg(coalesce(earlier, '{NaN,NaN,NaN,NaN}')), '{}') AS earlier,
       coalesce(array_agg(revenue), '{}') AS revenue,
       coalesce(array_agg(taken), '{}') AS taken,
       (SELECT usual_users FROM experiment_records WHERE name = :name)
FROM (
    SELECT coalesce(CAST(u.user_id AS text), CAST(u.visitor AS text)) AS id,
           array_position(e.arms, u.arm) - 1 AS arm,
           u.shown_at, u.counted_from, u.earlier, u.revenue, u.taken
    FROM experiment_members() AS u
    JOIN experiment_records AS e ON e.name = u.experiment
    WHERE e.name = :name
    ORDER BY u.user_id, u.visitor
) AS ordered;

-- name: experiments_with_erasures
-- Give the experiments that have fewer users than their figures were worked out from, and still have those users'
-- totals.
SELECT e.name, count(u.revenue) > 0 AS has_revenue
FROM experiment_records AS e
JOIN experiment_members() AS u ON u.experiment = e.name
GROUP BY e.name
HAVING count(*) = count(u.taken)
   AND count(*) < (SELECT sum(users) FROM experiment_figures WHERE experiment = e.name AND metric = 'rows');

-- name: prepare_users
-- Record from when the rows of an experiment's users count, and what was known of those users before. The placeholders
-- are experiment_users or experiment_visitors, its column of ids, and their type.
UPDATE {table} AS u
SET counted_from = to_timestamp(given.counted_from),
    earlier = ARRAY[recent_revenue, recent_rows, longer_revenue, longer_rows]
FROM unnest(
    CAST(%(users)s AS text[]),
    CAST(%(counted_from)s AS float8[]),
    CAST(%(0)s AS float8[]),
    CAST(%(1)s AS float8[]),
    CAST(%(2)s AS float8[]),
    CAST(%(3)s AS float8[])
) AS given (id, counted_from, recent_revenue, recent_rows, longer_revenue, longer_rows)
WHERE u.{column} = CAST(given.id AS {type}) AND u.experiment = %(name)s;

-- name: total_users
-- Add up the purchases of each user of an experiment until `stop`. Money is added up as decimals, whose sum does not
-- depend on their order.
UPDATE experiment_users AS u
SET revenue = totals.revenue,
    taken = totals.taken
FROM (
    SELECT m.user_id,
           count(l.entry) AS taken,
           CASE
               WHEN :has_revenue
                   THEN CAST(round(coalesce(sum(CAST(l.revenue - l.refunded AS numeric)), 0), 9) AS float8)
           END AS revenue
    FROM experiment_users AS m
    LEFT JOIN ledger_entries AS l
      ON l.user_id = m.user_id
     AND l.taken_until >= m.counted_from
     AND l.taken_at < :stop
     AND l.revenue >= 0
     AND (l.item_id IS NOT NULL OR l.revenue > 0)
    WHERE m.experiment = :name
    GROUP BY m.user_id
) AS totals
WHERE u.user_id = totals.user_id
  AND u.experiment = :name
  AND (u.revenue, u.taken) IS DISTINCT FROM (totals.revenue, totals.taken);

-- name: note_on_experiment
-- Add a note to an experiment's edits, which its results name.
UPDATE experiment_records
SET edits = edits || CAST(:note AS text)
WHERE name = :name AND :note <> ALL (edits);

-- name: note_purged_rows
-- Add a note to the edits of each running experiment that had users before `start`, in seconds since 1970.
UPDATE experiment_records AS e
SET edits = edits || CAST(:note AS text)
WHERE ends_at > now()
  AND :note <> ALL (edits)
  AND EXISTS (
      SELECT FROM experiment_members()
      WHERE experiment = e.name
        AND shown_at < to_timestamp(:start)
        AND taken IS NOT NULL
  );

-- name: scale_earlier_revenue
-- Multiply the earlier revenue of the users of open experiments, since the source has changed its unit. The
-- placeholder is experiment_users or experiment_visitors.
UPDATE {table}
SET earlier = ARRAY[earlier[1] * %(factor)s, earlier[2], earlier[3] * %(factor)s, earlier[4]]
WHERE earlier IS NOT NULL
  AND experiment IN (SELECT name FROM experiment_records WHERE NOT is_final);

-- name: record_usual_users
-- Record an experiment's usual number of users. It is worked out once, before any result is seen. Far more people
-- visit than buy, so one that splits visitors takes a week's visitors, if the log had any in the four weeks before.
UPDATE experiment_records AS e
SET usual_users = greatest(
    :users,
    (
        SELECT count(DISTINCT visitor_key(visitor)) / 4.0
        FROM showing_records
        WHERE e.unit = 'visitor'
          AND placement = ANY (e.placements)
          AND shown_at >= e.starts_at - interval '28 days'
          AND shown_at < e.starts_at
    )
)
WHERE name = :name
  AND usual_users IS NULL
  AND EXISTS (SELECT FROM experiment_members() WHERE experiment = :name);

-- name: has_means
-- Say whether an experiment's figures were ever worked out from the source's rows.
SELECT EXISTS (SELECT FROM experiment_figures WHERE experiment = :name AND mean IS NOT NULL);

-- name: drop_figures
-- Delete an experiment's figures before they are written again.
DELETE FROM experiment_figures WHERE experiment = :name;

-- name: record_figures
-- Record the figures of one arm and metric, unless the experiment has been dropped meanwhile.
INSERT INTO experiment_figures
SELECT name, :arm, :metric, :users, :mean, :lift, :low, :high, :verdict, :plain_mean, :summary
FROM experiment_records
WHERE name = :experiment;

-- name: close_experiments
-- Make the figures final for the experiments that have users, and ended by `cutoff`.
UPDATE experiment_records AS e
SET is_final = true
WHERE NOT is_final
  AND ends_at <= :cutoff
  AND EXISTS (SELECT FROM experiment_figures WHERE experiment = e.name AND users > 0);

-- name: drop_old_users
-- Delete the users and the visitors of the final experiments that ended by `cutoff`, where the log now starts.
WITH old AS (
    SELECT name FROM experiment_records WHERE is_final AND ends_at <= :cutoff
), browsers AS (
    DELETE FROM experiment_visitors WHERE experiment IN (TABLE old)
)
DELETE FROM experiment_users
WHERE experiment IN (TABLE old);

-- name: experiment_results
-- Give all results, in the order of the experiments and of their arms.
SELECT r.*
FROM experiment_results AS r
JOIN experiment_records AS e ON e.name = r.experiment
ORDER BY e.starts_at DESC, e.name, r.metric, array_position(e.arms, r.arm);
