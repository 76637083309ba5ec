-- name: newest_link
-- Give the number of the newest link. Those that are learned from now on have higher numbers.
SELECT coalesce(max(link), 0) FROM log_links;

-- name: has_shown_visitors
-- Say whether any showing has a visitor. The order makes the planner use the index.
SELECT true FROM showing_records WHERE visitor_key(visitor) IS NOT NULL ORDER BY visitor_key(visitor) LIMIT 1;

-- name: learn_links
-- Note whom visitors have logged in as, by the new rows of the log, the ledger and visitor_links. That last table
-- forgets old links, which our figures must not. An id with over `most_browsers` visitors may stand for all guests, so
-- only visitor_links, which leaves such ids out, can link it.
WITH in_rows AS MATERIALIZED (
    SELECT visitor, user_id, min(at) AS at
    FROM (
        SELECT visitor_key(visitor), comparable_user(user_id), shown_at
        FROM showing_records
        WHERE showing > :counted AND showing <= :last
        UNION ALL
        SELECT visitor_key(visitor), comparable_user(user_id), happened_at
        FROM event_records
        WHERE event_number > :counted_event AND event_number <= :last_event
        UNION ALL
        SELECT visitor, user_id, taken_until FROM ledger_entries
    ) AS logged (visitor, user_id, at)
    WHERE visitor IS NOT NULL AND octet_length(CAST(user_id AS text)) <= 2600
    GROUP BY visitor, user_id
), crowds AS (
    SELECT user_id FROM in_rows GROUP BY user_id HAVING count(*) > :most_browsers
), new AS MATERIALIZED (
    SELECT visitor, user_id, min(at) AS known_at
    FROM (
        SELECT * FROM in_rows WHERE user_id NOT IN (TABLE crowds)
        UNION ALL
        -- Its time may be a date's midnight, or be some hours off, and must not seem to come before a showing for that.
        SELECT visitor, user_id, first_at + interval '24 hours'
        FROM visitor_links AS v
        WHERE EXISTS (SELECT FROM showings_to_visitor(v.visitor))
    ) AS seen
    WHERE NOT EXISTS (
        SELECT FROM log_links AS l
        WHERE (l.visitor, l.user_id) = (seen.visitor, seen.user_id) AND l.known_at <= seen.at
    )
    GROUP BY visitor, user_id
)
INSERT INTO log_links (visitor, user_id, known_at)
SELECT visitor, user_id, known_at
FROM new
WHERE NOT EXISTS (SELECT FROM erased_users WHERE id_digest = user_digest(new.user_id))
ON CONFLICT (visitor, user_id) DO UPDATE
SET known_at = excluded.known_at;

-- name: recount_linked_days
-- Have the open days counted again on which the visitors of the links after `link` saw a list while logged out.
INSERT INTO days_to_count
SELECT DISTINCT date_bin('15 minutes', s.shown_at, 'epoch')
FROM log_links AS l, showings_to_visitor(l.visitor) AS s
WHERE l.link > :link
  AND s.user_id IS NULL
  AND s.shown_at >= (SELECT min(starts_at) FROM counted_days WHERE last_showing IS NULL);

-- name: entries_of_new_links
-- Give the entries whose credit may change by the links after `link`: those of their visitors, and of every user whom
-- those have logged in as.
WITH touched AS (
    SELECT visitor, user_id FROM log_links WHERE visitor IN (SELECT visitor FROM log_links WHERE link > :link)
)
SELECT entry FROM ledger_entries WHERE user_id IN (SELECT user_id FROM touched)
UNION
SELECT entry FROM ledger_entries WHERE visitor IN (SELECT visitor FROM touched);

-- name: drop_unused_links
-- Delete the links from before `cutoff`, where the log now starts, if their visitors have no showing left.
DELETE FROM log_links AS l
WHERE known_at < :cutoff AND NOT EXISTS (SELECT FROM showings_to_visitor(l.visitor));

-- name: recent_visitors
-- Give each visitor's first showing between two times, with their user if they have just one, as one row of arrays.
-- If `placements` is NULL, all count.
SELECT coalesce(array_agg(visitor ORDER BY visitor), '{}') AS visitors,
       coalesce(array_agg(CAST(own.user_id AS text) ORDER BY visitor), '{}') AS users,
       coalesce(array_agg(date_part('epoch', shown_at) ORDER BY visitor), '{}') AS first_shown
FROM (
    SELECT visitor_key(visitor) AS visitor, min(shown_at) AS shown_at
    FROM showing_records
    WHERE shown_at >= to_timestamp(:start)
      AND shown_at < to_timestamp(:stop)
      AND visitor IS NOT NULL
      AND coalesce(placement = ANY (CAST(:placements AS text[])), true)
    GROUP BY 1
) AS first
LEFT JOIN LATERAL only_user_in_log(first.visitor, CAST(NULL AS bigint)) AS own ON true;
