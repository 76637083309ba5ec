-- name: shown_links
-- Give the visitors and the users that showings have had together, as one row of arrays, with times in seconds. A
-- stored link lasts, so only the showings that the last run may have missed are read. Each range has two ends, so that
-- it uses its index.
WITH shown (visitor, user_id, shown_at) AS (
    SELECT visitor_key(visitor), comparable_user(user_id), shown_at
    FROM showing_records
    WHERE showing > (SELECT counted FROM log_progress) AND showing <= (SELECT max(showing) FROM showing_records)
    UNION ALL
    -- `ease impact` may have counted these since the links were written.
    SELECT visitor_key(visitor), comparable_user(user_id), shown_at
    FROM showing_records
    WHERE EXISTS (SELECT FROM log_links)
      AND shown_at > (SELECT max(last_at) - interval '1 hour' FROM visitor_links)
      AND shown_at <= now()
      AND showing <= (SELECT counted FROM log_progress)
    UNION ALL
    -- Those may be older, too. log_links names their pairs, but lacks the latest time.
    SELECT l.visitor, l.user_id, s.shown_at
    FROM (
        SELECT visitor, user_id
        FROM log_links AS known
        WHERE NOT EXISTS (SELECT FROM visitor_links AS v WHERE (v.visitor, v.user_id) = (known.visitor, known.user_id))
          AND user_id IS NOT NULL
          -- An id such as 'undefined' is never stored, and has very many showings.
          AND NOT EXISTS (SELECT FROM log_links AS other WHERE other.visitor = known.visitor OFFSET 100)
        OFFSET 0
    ) AS l, showings_to_visitor(l.visitor) AS s
    WHERE comparable_user(s.user_id) = l.user_id
), pairs AS (
    SELECT visitor, user_id, min(shown_at) AS first_at, max(shown_at) AS last_at
    FROM shown
    WHERE visitor IS NOT NULL AND octet_length(CAST(user_id AS text)) <= 2600
    GROUP BY visitor, user_id
)
SELECT array_agg(visitor) AS visitor,
       array_agg(CAST(user_id AS text)) AS user_id,
       array_agg(date_part('epoch', first_at)) AS first_at,
       array_agg(date_part('epoch', last_at)) AS last_at
FROM pairs;
