-- name: counted_days
-- Give every day on which a placement has had a showing or a click, oldest first.
SELECT day, placement, starts_at, ends_at, last_showing IS NOT NULL AS is_final
FROM counted_days
ORDER BY starts_at;

-- name: add_counted_days
-- Add the days that have had their first showing or click at a placement.
INSERT INTO counted_days
SELECT *
FROM unnest(
    CAST(:days AS date[]),
    CAST(:placements AS text[]),
    CAST(:starts AS timestamptz[]),
    CAST(:ends AS timestamptz[])
);

-- name: note_days_to_count
-- Note the days that must be counted again. Each is given by any moment in it.
INSERT INTO days_to_count SELECT unnest(CAST(:moments AS timestamptz[]));

-- name: take_days_to_count
-- Give a moment in each day that must be counted again, and forget those notes.
WITH taken AS (DELETE FROM days_to_count RETURNING shown_at) SELECT DISTINCT shown_at FROM taken;

-- name: give_days_credit
-- Mark the open days as having credit, and have them counted again if that is new. A day from before the source's first
-- rows gets none, since what was taken then is not known, unless there are rows of just that time. `start` is when
-- those rows begin, in seconds since 1970.
WITH changed AS (
    UPDATE counted_days
    SET has_credit = true,
        has_revenue = :has_revenue
    WHERE last_showing IS NULL
      AND (has_credit, has_revenue) <> (true, :has_revenue)
      AND (
          has_credit
          OR ends_at > to_timestamp(:start)
          OR EXISTS (SELECT FROM ledger_entries WHERE taken_at BETWEEN starts_at AND ends_at + interval '1 day')
      )
    RETURNING starts_at
)
INSERT INTO days_to_count
SELECT DISTINCT starts_at
FROM changed;

-- name: drop_credit
-- Delete the credit of some days of the source and of some entries, unless its figures are final. The days of its
-- showings are counted again. `days` count from 1970, in UTC.
WITH wanted AS (
    SELECT c.ctid AS place, c.placement, c.shown_at
    FROM unnest(CAST(:days AS bigint[])) AS day
    JOIN credit_records AS c
      ON c.taken_at >= to_timestamp(day * 86400) AND c.taken_at < to_timestamp((day + 1) * 86400)
    UNION
    SELECT c.ctid, c.placement, c.shown_at
    FROM credit_records AS c
    WHERE c.entry = ANY (CAST(:entries AS bigint[]))
), dropped AS (
    DELETE FROM credit_records
    WHERE ctid = ANY (ARRAY(
        SELECT place
        FROM wanted
        WHERE (
            SELECT d.last_showing
            FROM counted_days AS d
            WHERE d.placement = wanted.placement AND d.starts_at <= wanted.shown_at
            ORDER BY d.starts_at DESC
            LIMIT 1
        ) IS NULL
    ))
    RETURNING shown_at
)
INSERT INTO days_to_count
SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch')
FROM dropped;

-- name: credit_entries
-- Credit each purchase of some days and entries to the last showing of its item to its buyer within `window` seconds.
-- Nothing is added to a day that is final, and a purchase that such a day has counted is not counted again. `last` is
-- the number of the last showing that counts.
WITH purchases AS (
    SELECT l.*
    FROM unnest(CAST(:days AS bigint[])) AS day
    JOIN ledger_entries AS l
      ON l.taken_at >= to_timestamp(day * 86400) AND l.taken_at < to_timestamp((day + 1) * 86400)
    UNION ALL
    SELECT *
    FROM ledger_entries
    WHERE entry = ANY (CAST(:entries AS bigint[]))
      AND floor(date_part('epoch', taken_at) / 86400) <> ALL (CAST(:days AS bigint[]))
), credited AS (
    INSERT INTO credit_records (
        shown_at, taken_at, revenue, user_id, item_id, placement, entry, visitor, was_logged_out, is_guests
    )
    SELECT last.shown_at, p.taken_at, p.revenue - p.refunded,
           coalesce(p.user_id, comparable_user(last.user_id)),
           p.item_id, last.placement, p.entry, last.visitor,
           last.user_id IS NULL,
           p.user_id IS NULL
    FROM purchases AS p,
         LATERAL (
             -- OFFSET 0 keeps the planner from walking through the showings of all users in the order of their times.
             SELECT *
             FROM (
                 SELECT s.shown_at, s.placement, s.showing, s.user_id, s.visitor
                 FROM showings_to_buyer(p.user_id, p.source_user, p.visitor) AS s
                 WHERE p.item_id = ANY (comparable_items(s.item_ids))
                   AND s.shown_at BETWEEN p.taken_at - make_interval(secs => :window) AND p.taken_until
                 OFFSET 0
             ) AS showings
             WHERE showing <= :last
               AND (
                   SELECT showings.showing <= d.last_showing
                   FROM counted_days AS d
                   WHERE d.placement = showings.placement AND d.starts_at <= showings.shown_at
                   ORDER BY d.starts_at DESC
                   LIMIT 1
               ) IS NOT FALSE
             ORDER BY shown_at DESC, showing DESC
             LIMIT 1
         ) AS last,
         LATERAL (
             SELECT d.last_showing
             FROM counted_days AS d
             WHERE d.placement = last.placement AND d.starts_at <= last.shown_at
             ORDER BY d.starts_at DESC
             LIMIT 1
         ) AS its_day
    WHERE p.revenue >= 0
      AND (p.user_id IS NOT NULL OR p.visitor IS NOT NULL)
      AND its_day.last_showing IS NULL
      AND NOT EXISTS (
          SELECT FROM credit_records AS c
          WHERE (c.user_id, c.item_id, c.taken_at) = (p.user_id, p.item_id, p.taken_at)
            AND (c.placement, c.shown_at) <> (last.placement, last.shown_at)
            AND NOT c.is_guests
          OFFSET 0
      )
      -- A guest's row may have gained a user since it was counted.
      AND NOT EXISTS (
          SELECT FROM (SELECT * FROM credit_records WHERE visitor_key(visitor) = p.visitor OFFSET 0) AS c
          WHERE (c.item_id, c.taken_at) = (p.item_id, p.taken_at)
            AND (c.placement, c.shown_at) <> (last.placement, last.shown_at)
            AND (c.is_guests OR p.user_id IS NULL)
          OFFSET 0
      )
    RETURNING shown_at
)
INSERT INTO days_to_count
SELECT DISTINCT date_bin('15 minutes', shown_at, 'epoch')
FROM credited;

-- name: drop_day
-- Delete a day's figures before it is counted again.
DELETE FROM placement_days AS p
USING counted_days AS d
WHERE (p.day, p.placement) = (d.day, d.placement)
  AND d.day = :day
  AND NOT d.is_dropped;

-- name: count_day
-- Work out the figures of a day, which lasts from `start` to `stop`, from the showings up to the number `last`. Rows
-- are grouped by user and visitor first, so that each one's arm is worked out once. Money is added up as decimals,
-- whose sum does not depend on their order.
WITH days AS (
    SELECT * FROM counted_days WHERE day = :day AND NOT is_dropped
), facts AS (
    SELECT placement,
           comparable_user(user_id) AS who,
           visitor,
           shown_at,
           1 AS lists,
           0 AS clicks,
           0 AS taken,
           CAST(0 AS numeric) AS revenue
    FROM showing_records
    JOIN days USING (placement)
    WHERE shown_at >= :start
      AND shown_at < :stop
      AND showing <= coalesce(last_showing, :last)
    UNION ALL
    SELECT placement, comparable_user(user_id), visitor, clicked_at, 0, 1, 0, 0
    FROM click_records
    WHERE clicked_at >= :start AND clicked_at < :stop
    UNION ALL
    SELECT placement,
           CASE WHEN NOT was_logged_out THEN user_id END,
           visitor, shown_at, 0, 0, 1,
           CAST(revenue AS numeric)
    FROM credit_records
    WHERE shown_at >= :start AND shown_at < :stop
), by_ids AS (
    SELECT f.placement, e.name, who, visitor,
           sum(lists) AS lists,
           sum(clicks) AS clicks,
           sum(taken) AS taken,
           sum(revenue) AS revenue
    FROM facts AS f
    LEFT JOIN experiment_records AS e
      ON f.placement = ANY (e.placements)
     AND f.shown_at >= e.starts_at
     AND f.shown_at < e.ends_at
     AND CASE e.unit WHEN 'visitor' THEN visitor IS NOT NULL ELSE who IS NOT NULL END
    GROUP BY 1, 2, 3, 4
), by_person AS MATERIALIZED (
    -- A visitor who has logged in as one user is that person. A final day goes by the links that it had.
    SELECT u.*, days.has_credit, days.has_revenue,
           coalesce(who, (SELECT user_id FROM only_user_in_log(visitor_key(u.visitor), days.last_link))) AS person
    FROM by_ids AS u
    JOIN days USING (placement)
)
INSERT INTO placement_days (day, placement, experiment, arm, lists_shown, users, items_taken, revenue, clicks)
SELECT :day, u.placement, u.name,
       CASE WHEN u.name IS NOT NULL THEN coalesce(m.arm, arm_for(e, who, visitor)) END,
       sum(lists),
       count(DISTINCT person) FILTER (WHERE lists > 0)
           + count(visitor) FILTER (WHERE lists > 0 AND person IS NULL),
       CASE WHEN bool_or(has_credit) THEN sum(u.taken) END,
       CASE WHEN bool_or(has_revenue) THEN round(sum(u.revenue), 9) END,
       sum(clicks)
FROM by_person AS u
LEFT JOIN experiment_records AS e USING (name)
LEFT JOIN experiment_users AS m ON (m.user_id, m.experiment) = (who, u.name)
GROUP BY 2, 3, 4;

-- name: close_days
-- Make the figures final for the days that ended by `cutoff`, whose time for corrections has passed. `last` is the
-- number of the last showing that they count.
UPDATE counted_days
SET last_showing = :last,
    last_link = (SELECT coalesce(max(link), 0) FROM log_links)
WHERE last_showing IS NULL AND ends_at <= :cutoff;

-- name: first_open_day
-- Give the first day whose figures are not final.
SELECT min(day) FROM counted_days WHERE last_showing IS NULL;

-- name: placement_totals
-- Give the totals of each placement and arm in the four weeks up to the last showing. A total is left out if some of
-- its days lack that figure.
SELECT placement, arm,
       min(day) AS since,
       max(day) AS until,
       CAST(sum(lists_shown) AS bigint) AS lists_shown,
       CAST(sum(clicks) AS bigint) AS clicks,
       CASE WHEN bool_and(items_taken IS NOT NULL) THEN CAST(sum(items_taken) AS bigint) END AS items_taken,
       CASE WHEN bool_and(revenue IS NOT NULL) THEN CAST(sum(CAST(revenue AS numeric)) AS float8) END AS revenue
FROM placement_days
WHERE day > (SELECT max(day) FROM placement_days) - 28
GROUP BY 1, 2
ORDER BY 1, 2 NULLS FIRST;
