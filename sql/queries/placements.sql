-- name: record_placement
-- Record a placement, and give a row if that has changed anything. The answers of its queries must be stored first.
-- `stock` is the name of the rule for its eligible items, and `rest_for` is in seconds.
INSERT INTO placement_records AS p (
    name, list, k, eligible, has_campaigns, has_pairs, has_picks, rest_after, rest_for, explore, given_order,
    timezone, variant, further_keys
)
VALUES (
    :name, :list, :k,
    (
        SELECT (SELECT count(*) FROM placement_items WHERE placement = :name)
        FROM rule_records
        WHERE name = :stock AND is_set
    ),
    EXISTS (SELECT FROM campaign_items WHERE placement = :name),
    EXISTS (SELECT FROM apart_pairs WHERE placement = :name),
    EXISTS (SELECT FROM picked_items WHERE placement = :name),
    :rest_after,
    make_interval(secs => :rest_for),
    :explore, :given_order, :timezone, :variant,
    CAST(:further_keys AS jsonb)
)
ON CONFLICT (name) DO UPDATE
SET list = excluded.list,
    k = excluded.k,
    eligible = excluded.eligible,
    has_campaigns = excluded.has_campaigns,
    has_pairs = excluded.has_pairs,
    has_picks = excluded.has_picks,
    rest_after = excluded.rest_after,
    rest_for = excluded.rest_for,
    explore = excluded.explore,
    given_order = excluded.given_order,
    timezone = excluded.timezone,
    variant = excluded.variant,
    further_keys = excluded.further_keys
WHERE p IS DISTINCT FROM excluded
RETURNING name;

-- name: drop_other_placements
-- Delete the placements that are `gone`, with the answers of their queries. Their log stays.
WITH items AS (DELETE FROM placement_items WHERE placement = ANY (:gone)),
     campaigns AS (DELETE FROM campaign_items WHERE placement = ANY (:gone)),
     pairs AS (DELETE FROM apart_pairs WHERE placement = ANY (:gone)),
     picks AS (DELETE FROM picked_items WHERE placement = ANY (:gone)),
     tried AS (DELETE FROM explore_items WHERE placement = ANY (:gone))
DELETE FROM placement_records WHERE name = ANY (:gone);

-- name: drop_other_rule_records
-- Delete the records of the queries that the settings no longer have. `names` are those that stay.
DELETE FROM rule_records WHERE name <> ALL (:names);

-- name: write_difference
-- This makes some rows of a table equal to those of a SELECT. The placeholders are the table, a condition that picks
-- those rows, and the SELECT.
WITH wanted AS MATERIALIZED (
    {rows}
), present AS MATERIALIZED (
    SELECT * FROM {table} WHERE {condition}
), gone AS (
    DELETE FROM {table} AS t
    USING (TABLE present EXCEPT TABLE wanted) AS g
    WHERE ROW(t.*) = ROW(g.*)
    RETURNING 1
)
INSERT INTO {table}
SELECT *
FROM (TABLE wanted EXCEPT TABLE present) AS added
WHERE (SELECT count(*) FROM gone) >= 0;

-- name: rows_of_placement_items
-- Turn the answer of eligible_items into rows. In each query that starts with rows_of, the placeholders are the id
-- types, and the numbered parameters are the columns of the answer.
SELECT CAST(%(placement)s AS text) AS placement, i.number, segment
FROM unnest(CAST(%(0)s AS text[]), CAST(%(1)s AS text[])) AS given (id, segment)
JOIN numbered_items AS i ON comparable_item(i.item_id) = comparable_item(CAST(id AS {item}));

-- name: rows_of_campaign_items
-- Turn the answer of a placement's query for campaigns into rows. A campaign that ends before it starts never runs.
SELECT CAST(%(placement)s AS text) AS placement,
       i.number,
       CAST(slot AS integer),
       CAST(starts_at AS timestamptz),
       CAST(ends_at AS timestamptz)
FROM unnest(
    CAST(%(0)s AS text[]),
    CAST(%(1)s AS text[]),
    CAST(%(2)s AS text[]),
    CAST(%(3)s AS text[])
) AS given (id, slot, starts_at, ends_at)
JOIN numbered_items AS i ON comparable_item(i.item_id) = comparable_item(CAST(id AS {item}));

-- name: rows_of_apart_pairs
-- Turn the answer of never_together into rows. Each pair is stored both ways round.
SELECT CAST(%(placement)s AS text) AS placement, i.number, o.number AS other
FROM unnest(
    CAST(%(0)s AS text[]) || CAST(%(1)s AS text[]),
    CAST(%(1)s AS text[]) || CAST(%(0)s AS text[])
) AS given (id, other)
JOIN numbered_items AS i ON comparable_item(i.item_id) = comparable_item(CAST(id AS {item}))
JOIN numbered_items AS o ON comparable_item(o.item_id) = comparable_item(CAST(other AS {item}))
WHERE i.number <> o.number;

-- name: rows_of_picked_items
-- Turn the answer of picks into rows. A pair that comes twice keeps its first place.
SELECT CAST(%(placement)s AS text) AS placement,
       page.number AS page_number,
       i.number,
       min(CAST(place AS integer)) AS place
FROM unnest(CAST(%(0)s AS text[]), CAST(%(1)s AS text[]), CAST(%(2)s AS text[])) AS given (page_id, id, place)
JOIN numbered_items AS page ON comparable_item(page.item_id) = comparable_item(CAST(page_id AS {item}))
JOIN numbered_items AS i ON comparable_item(i.item_id) = comparable_item(CAST(id AS {item}))
GROUP BY page.number, i.number;

-- name: segments_with_users
-- Give those of some segments that a user is in.
SELECT DISTINCT segment FROM user_segments WHERE segment IN (SELECT unnest(CAST(:names AS text[])));

-- name: numbered_among
-- Give those of some texts that are the id of a numbered item.
SELECT CAST(item_id AS text)
FROM numbered_items
WHERE CAST(item_id AS text) IN (SELECT unnest(CAST(:texts AS text[])));

-- name: rows_of_user_segments
-- Turn the answer of the query for segments into rows. Each user comes once.
SELECT CAST(id AS {user}) AS user_id, segment
FROM unnest(CAST(%(0)s AS text[]), CAST(%(1)s AS text[])) AS given (id, segment);

-- name: drop_explore_items
-- Delete the items that some placements are trying out.
DELETE FROM explore_items WHERE placement = ANY (:names);

-- name: choose_explore_items
-- Choose the 300 items that each of some placements tries out, if it explores. An item's round ends after 20 showings,
-- and the next ones after 100 and 420. Within a round, items without rows go first, and the better known half of the
-- others last. A hash that changes with the version picks among equals.
WITH scoring AS (
    SELECT * FROM version_scoring WHERE version = (SELECT version FROM live_version)
), turns AS MATERIALIZED (
    SELECT i.number,
           hashtextextended(CAST(i.item_id AS text) COLLATE "C", scoring.version) AS lot,
           3 * floor(log(4, 1 + 3 * coalesce(s.times, 0) / 20.0))
               + CASE
                   WHEN coalesce(t.popularity, 0) = 0 THEN 0
                   WHEN 2 * t.standing > scoring.eligible THEN 1
                   ELSE 2
               END AS turn
    FROM scoring
    CROSS JOIN numbered_items AS i
    LEFT JOIN item_terms AS t ON t.version = scoring.version AND t.number = i.number
    LEFT JOIN item_showings AS s ON s.item_id = comparable_item(i.item_id)
    WHERE i.is_offered
      AND coalesce(t.standing <= scoring.eligible, (SELECT is_set FROM rule_records WHERE name = 'stock'))
      -- Without a stock, an id that only a few people have viewed may be no product.
      AND (
          t.popularity > 0
          OR (SELECT is_set FROM rule_records WHERE name = 'stock')
          OR EXISTS (SELECT FROM similar_lists AS l WHERE l.version = scoring.version AND l.number = i.number)
      )
)
INSERT INTO explore_items
SELECT p.name, near.neighbor, pool.number, pool.turn, near.nearness
FROM placement_records AS p,
     LATERAL (
         SELECT *
         FROM turns
         WHERE p.eligible IS NULL
            OR number IN (SELECT number FROM placement_items WHERE placement = p.name)
         ORDER BY turn, lot
         LIMIT 300
     ) AS pool,
     LATERAL (
         SELECT 0, 0
         UNION ALL
         SELECT packed_at(l.items, l.width, place), 1.0 / place
         FROM similar_lists AS l, generate_series(1, least(cardinality(l.scores), 30)) AS place
         WHERE l.version = (SELECT version FROM scoring) AND l.number = pool.number
     ) AS near (neighbor, nearness)
WHERE p.name = ANY (:names) AND p.explore > 0;

-- name: placements_shown_lately
-- Give those of some placements that have had a showing within a week. The days that were counted spare a search of the
-- log.
SELECT name
FROM unnest(CAST(:names AS text[])) AS name
WHERE EXISTS (SELECT FROM counted_days WHERE placement = name AND ends_at > now() - interval '7 days')
   OR EXISTS (SELECT FROM showing_records WHERE showing > (SELECT counted FROM log_progress) AND placement = name);
