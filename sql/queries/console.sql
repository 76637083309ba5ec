-- name: item_facts
-- Give what the page of a product says about it. There is a row only if a version or a rule names the item.
SELECT CAST(i.item_id AS text),
       i.is_offered,
       t.popularity > 0 AS has_rows,
       t.standing > s.eligible AS is_left_out,
       t.boost,
       coalesce((SELECT times FROM item_showings WHERE item_id = comparable_item(i.item_id)), 0) AS times_shown,
       (SELECT rank FROM popular_items WHERE item_id = i.item_id) AS popular_rank
FROM numbered_items AS i
LEFT JOIN version_scoring AS s ON s.version = (SELECT version FROM live_version)
LEFT JOIN item_terms AS t ON t.version = s.version AND t.number = i.number
WHERE comparable_item(i.item_id) = comparable_item({{item :item}})
LIMIT 1;

-- name: similar_to
-- Give an item's first similar items, from the view that an application reads.
SELECT CAST(similar_item_id AS text) AS item_id
FROM similar_items
WHERE item_id = :item AND rank <= :k
ORDER BY rank;

-- name: bought_with
-- Give the first items that are bought with an item, from the view that an application reads.
SELECT CAST(other_item_id AS text) AS item_id, baskets, source
FROM bought_together
WHERE item_id = :item AND rank <= :k
ORDER BY rank;

-- name: popular_ids
-- Give the most popular items.
SELECT CAST(item_id AS text) FROM popular_items WHERE rank <= :k ORDER BY rank;

-- name: knows_user
-- Say whether the live version, the segments or the latest events know a user.
SELECT EXISTS (
           SELECT FROM personal_lists
           WHERE version = (SELECT version FROM live_version)
             AND comparable_user(user_id) = comparable_user({{user :user}})
       )
    OR EXISTS (
           SELECT FROM interest_lists
           WHERE version = (SELECT version FROM live_version)
             AND comparable_user(user_id) = comparable_user({{user :user}})
       )
    OR EXISTS (SELECT FROM user_segments WHERE comparable_user(user_id) = comparable_user({{user :user}}))
    OR has_any_event({{user :user}});

-- name: knows_visitor
-- Say whether an accepted row or one of the latest events has had a visitor.
SELECT EXISTS (SELECT FROM visitor_events WHERE visitor = visitor_key(CAST(:visitor AS text)))
    OR EXISTS (SELECT FROM visitor_links WHERE visitor = visitor_key(CAST(:visitor AS text)))
    OR EXISTS (SELECT FROM read_events_at(visitor_key(CAST(:visitor AS text))))
    OR EXISTS (SELECT FROM logged_events_at(visitor_key(CAST(:visitor AS text))));

-- name: own_visitors
-- Give the keys of the visitors that have been seen with a user, and with no other.
SELECT visitor
FROM visitor_links AS own
WHERE user_id = comparable_user({{user :user}})
  AND NOT EXISTS (SELECT FROM visitor_links WHERE visitor = own.visitor AND user_id <> own.user_id);

-- name: visitors_trail
-- Give a visitor's latest events of each kind, but none from before the last time that it was seen with a user.
SELECT kind, CAST(item_id AS text), seconds
FROM (
    SELECT kind, e.item_id, e.seconds, row_number() OVER (PARTITION BY kind ORDER BY e.seconds DESC) AS place
    FROM visitor_events AS v, unnest(v.item_ids, v.seconds) AS e (item_id, seconds)
    WHERE v.visitor = visitor_key(CAST(:visitor AS text))
      AND NOT EXISTS (SELECT FROM erased_visitors WHERE visitor = v.visitor)
      AND to_timestamp(e.seconds) > ALL (
              SELECT last_at FROM visitor_links WHERE visitor = visitor_key(CAST(:visitor AS text))
              UNION ALL
              SELECT last_at FROM version_links WHERE visitor = visitor_key(CAST(:visitor AS text))
              UNION ALL
              SELECT to_timestamp(seconds) FROM logins_at(visitor_key(CAST(:visitor AS text)))
          )
) AS numbered
WHERE place <= :k
ORDER BY kind, place;

-- name: events_since_night
-- Give the events since the night that a request finds for a user or a visitor, the latest first.
SELECT CAST(coalesce(i.item_id, e.item_id) AS text) AS item_id, e.kind, to_timestamp(e.seconds) AS time
FROM version_scoring AS s
CROSS JOIN asker_of(s, {{user :user}}, CAST(NULL AS text), false) AS asker
CROSS JOIN unnest((with_visitor(asker, s, CAST(:visitor AS text))).events) AS e
CROSS JOIN offer_of(e.item_id) AS i
WHERE s.version = (SELECT version FROM live_version) AND e.seconds > s.night_clock AND NOT e.is_stored
ORDER BY e.seconds DESC, 1
LIMIT :k;

-- name: trend_times
-- Give the time of the newest event that counts, and when it was read. There is no row while no terms count.
SELECT to_timestamp(clock) AS newest, read_at FROM trend_now() WHERE clock IS NOT NULL;

-- name: trending_now
-- Give the items on offer that trend most, each with its share of the trend.
SELECT CAST(i.item_id AS text), e.people / t.total AS part
FROM trend_now() AS t
CROSS JOIN unnest(t.numbers, t.people) AS e (number, people)
JOIN numbered_items AS i USING (number)
WHERE i.is_offered
ORDER BY e.people DESC, i.item_id
LIMIT :k;

-- name: gone_on_to
-- Give the items on offer that today's pairs lift most for somebody who has just seen an item.
SELECT CAST(i.item_id AS text)
FROM version_scoring AS s
CROSS JOIN request_of(list_kind_of(CAST('recommend_now' AS text)), s, 0, ARRAY[{{item :item}}], NULL, NULL) AS request
CROSS JOIN pair_terms((with_today(CAST(NULL AS score_inputs), request, CAST(1 AS float8))).today) AS p
JOIN numbered_items AS i ON i.number = p.number
WHERE s.version = (SELECT version FROM live_version) AND p.part > 0 AND i.is_offered
ORDER BY p.part DESC, i.item_id
LIMIT :k;

-- name: user_facts
-- Give a user's segment and numbers of bans and of items had, and their arms or those of a visitor. An arm is NULL
-- where the experiment splits people by the other id. Somebody unknown gets a row too.
SELECT (
           SELECT segment
           FROM user_segments
           WHERE comparable_user(user_id) = comparable_user({{user :user}})
           LIMIT 1
       ),
       (SELECT count(*) FROM banned_pairs WHERE comparable_user(user_id) = comparable_user({{user :user}})) AS bans,
       coalesce((
           SELECT (SELECT count(*) FROM unnest(h.items) AS item WHERE (item = ANY (h.declined)) IS NOT TRUE)
           FROM personal_lists AS l
           JOIN shared_histories AS h USING (history)
           WHERE l.version = (SELECT version FROM live_version)
             AND comparable_user(l.user_id) = comparable_user({{user :user}})
           LIMIT 1
       ), 0) AS had,
       (
           SELECT coalesce(jsonb_object_agg(name, arm_for(e, {{user :user}}, CAST(:visitor AS text))), '{}')
           FROM experiment_records AS e
           WHERE is_running(e)
       ) AS arms;

-- name: history_of
-- Give the items that the live version knows a user to have had, those that count most first.
SELECT CAST(i.item_id AS text), had.number = ANY (h.declined) AS is_declined, i.is_offered
FROM personal_lists AS l
JOIN shared_histories AS h USING (history),
     LATERAL (
         SELECT number, own.weight, own.chance
         FROM unnest(h.items) AS number
         LEFT JOIN history_entries(h, l) AS own USING (number)
         ORDER BY own.weight DESC NULLS LAST, own.chance DESC
         LIMIT :k
     ) AS had,
     LATERAL (SELECT * FROM numbered_items WHERE number = had.number OFFSET 0) AS i
WHERE l.version = (SELECT version FROM live_version)
  AND comparable_user(l.user_id) = comparable_user({{user :user}})
ORDER BY had.weight DESC NULLS LAST, had.chance DESC;

-- name: segments_with_lists
-- Give the segments that have a list of their own in the live version.
SELECT segment
FROM segment_lists
WHERE version = (SELECT version FROM live_version)
ORDER BY 1
LIMIT :k;

-- name: search_in_parallel
-- For this transaction, let Postgres share a pass over the catalogue among its workers. It would otherwise expect a
-- search to reach its limit early, and leave the whole pass to one.
SELECT set_config('parallel_setup_cost', '0', true), set_config('parallel_tuple_cost', '0', true);

-- name: sampled_users
-- Give a few users who have a list in a version. They are the same for as long as the users are.
SELECT CAST(user_id AS text)
FROM (
    SELECT user_id
    FROM personal_lists
    WHERE version = :version
    ORDER BY user_id
    LIMIT 5000
) AS first
ORDER BY hashtext(CAST(user_id AS text))
LIMIT :k;
