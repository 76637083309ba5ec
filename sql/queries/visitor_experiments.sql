-- name: enter_visitors
-- Enter each visitor who has a showing of an experiment, as enter_users does. What was known of them depends on the
-- time of their first showing, so it is worked out again if that moves.
INSERT INTO experiment_visitors AS v (visitor, experiment, arm, shown_at)
SELECT visitor_key(first.visitor), e.name, arm_of(e, first.visitor), first.shown_at
FROM experiment_records AS e,
     (
         SELECT min(visitor) AS visitor, min(shown_at) AS shown_at
         FROM showing_records
         WHERE showing > :counted
           AND showing <= :last
           AND visitor IS NOT NULL
           AND placement = ANY (:placements)
           AND shown_at >= :starts_at
           AND shown_at < :ends_at
         GROUP BY visitor_key(showing_records.visitor)
     ) AS first
WHERE e.name = :name
ON CONFLICT (visitor, experiment) DO UPDATE
SET shown_at = excluded.shown_at,
    earlier = NULL
WHERE excluded.shown_at < v.shown_at;

-- name: users_known_before
-- Give the users whom an experiment's visitors had logged in as by their first showing, as one row of two arrays.
SELECT coalesce(array_agg(v.visitor ORDER BY l.link), '{}') AS visitors,
       coalesce(array_agg(CAST(l.user_id AS text) ORDER BY l.link), '{}') AS users
FROM experiment_visitors AS v
JOIN log_links AS l ON l.visitor = v.visitor AND l.known_at <= v.shown_at
WHERE v.experiment = :name AND l.user_id IS NOT NULL;

-- name: total_visitors
-- Add up the purchases of each visitor of an experiment until `stop`. A purchase counts for one visitor at most, by the
-- first of these claims, and then for the one who was shown a list first:
--   1. It was made on that browser.
--   2. Its user had logged in there by the first showing.
--   3. Its user has logged in there since, and it names no browser. An arm can cause that login, so a purchase that
--      is known to come from another browser does not count.
WITH members AS (
    SELECT visitor, shown_at, counted_from FROM experiment_visitors WHERE experiment = :name
), purchases AS (
    SELECT entry, user_id, visitor, taken_until, CAST(revenue - refunded AS numeric) AS revenue
    FROM ledger_entries
    WHERE taken_at < :stop
      AND revenue >= 0
      AND (item_id IS NOT NULL OR revenue > 0)
), claims AS (
    SELECT p.entry, p.revenue, m.visitor, m.shown_at, 1 AS claim
    FROM purchases AS p
    JOIN members AS m ON m.visitor = p.visitor AND m.counted_from <= p.taken_until
    UNION ALL
    SELECT p.entry, p.revenue, m.visitor, m.shown_at, CASE WHEN l.known_at <= m.shown_at THEN 2 ELSE 3 END
    FROM purchases AS p
    JOIN log_links AS l ON l.user_id = p.user_id
    JOIN members AS m ON m.visitor = l.visitor AND m.counted_from <= p.taken_until
    WHERE l.known_at <= m.shown_at OR p.visitor IS NULL
), granted AS (
    SELECT DISTINCT ON (entry) * FROM claims ORDER BY entry, claim, shown_at, visitor
), totals AS (
    SELECT m.visitor,
           count(g.entry) AS taken,
           count(*) FILTER (WHERE g.claim = 3) AS taken_by_login,
           CASE WHEN :has_revenue THEN CAST(round(coalesce(sum(g.revenue), 0), 9) AS float8) END AS revenue,
           EXISTS (SELECT FROM log_links AS l WHERE l.visitor = m.visitor AND l.known_at > m.shown_at) AS has_logged_in
    FROM members AS m
    LEFT JOIN granted AS g ON g.visitor = m.visitor
    GROUP BY m.visitor, m.shown_at
)
UPDATE experiment_visitors AS v
SET revenue = t.revenue,
    taken = t.taken,
    taken_by_login = t.taken_by_login,
    has_logged_in = t.has_logged_in
FROM totals AS t
WHERE v.visitor = t.visitor
  AND v.experiment = :name
  AND (v.revenue, v.taken, v.taken_by_login, v.has_logged_in)
      IS DISTINCT FROM (t.revenue, t.taken, t.taken_by_login, t.has_logged_in);

-- name: logins_of_experiment
-- Give the logins of an experiment's visitors as one row of arrays, in the order of users_of_experiment.
SELECT coalesce(array_agg(has_logged_in ORDER BY visitor), '{}') AS has_logged_in,
       coalesce(array_agg(taken_by_login ORDER BY visitor), '{}') AS taken_by_login
FROM experiment_visitors
WHERE experiment = :name;

-- name: analyze_visitors
-- Update the planner's statistics of the links and the visitors, which this transaction may have filled.
ANALYZE log_links, experiment_visitors;
