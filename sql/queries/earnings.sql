-- name: counted_span
-- Give the first and the last day that has figures.
SELECT min(day) AS first, max(day) AS last FROM placement_days;

-- name: period_totals
-- Give the totals of some days: for each arm, for each placement, and for all together. A placement's total comes
-- before its arms, and the total of all comes last. A total is left out if some of its days lack that figure.
SELECT placement, experiment, arm,
       GROUPING(arm) = 1 AS is_total,
       min(day) AS since,
       max(day) AS until,
       CAST(sum(lists_shown) AS bigint) AS lists_shown,
       CAST(sum(clicks) AS bigint) AS clicks,
       CASE WHEN bool_and(items_taken IS NOT NULL) THEN CAST(sum(items_taken) AS bigint) END AS items_taken,
       CASE WHEN bool_and(revenue IS NOT NULL) THEN CAST(sum(CAST(revenue AS numeric)) AS float8) END AS revenue,
       max(day) FILTER (WHERE items_taken IS NULL) AS last_without_credit,
       max(day) FILTER (WHERE revenue IS NULL) AS last_without_revenue,
       count(items_taken) > 0 AS has_some_credit,
       count(revenue) > 0 AS has_some_revenue
FROM placement_days
WHERE day BETWEEN :first AND :last
GROUP BY ROLLUP (placement, (experiment, arm))
HAVING count(*) > 0
ORDER BY placement NULLS LAST, GROUPING(arm) DESC, experiment NULLS LAST, arm;

-- name: period_days
-- Give the totals of each of some days. Clicks are NULL if none was logged.
SELECT day,
       CAST(sum(lists_shown) AS float8) AS lists_shown,
       CAST(CASE WHEN sum(sum(clicks)) OVER () > 0 THEN sum(clicks) END AS float8) AS clicks,
       CAST(sum(items_taken) AS float8) AS items_taken,
       sum(revenue) AS revenue
FROM placement_days
WHERE day BETWEEN :first AND :last
GROUP BY day
ORDER BY day;
