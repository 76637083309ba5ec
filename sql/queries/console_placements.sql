-- name: campaign_counts
-- Count a placement's campaigns whose time is now, is to come, and is over.
SELECT count(*) FILTER (WHERE ends_at > now() AND starts_at <= now()) AS current,
       count(*) FILTER (WHERE ends_at > starts_at AND starts_at > now()) AS planned,
       count(*) FILTER (WHERE ends_at <= greatest(now(), starts_at)) AS past
FROM campaign_items
WHERE placement = :placement;

-- name: campaigns_of
-- Give some of a placement's campaigns of one period, which is a column of campaign_counts, and what becomes of each.
-- That is tried with the functions that serve readers: for each segment that has a campaign of its own, and beside each
-- of the items `pages`. A trial's `rule` is NULL if the campaign is shown, or for a planned one, if it would be today.
WITH segments AS (
    SELECT CAST(NULL AS text) AS segment
    UNION
    SELECT e.segment
    FROM campaign_items AS c
    JOIN placement_items AS e USING (placement, number)
    WHERE c.placement = :placement AND c.ends_at > now() AND e.segment <> ''
), trials AS MATERIALIZED (
    SELECT segment, page, request, running.slots, running.entries,
           ARRAY(SELECT e.number FROM unnest(running.entries) AS e) AS numbers
    FROM segments
    LEFT JOIN unnest({{items :pages}}) AS page ON true
    CROSS JOIN placement_request(
        CAST(:placement AS text), {{user NULL}}, CAST(NULL AS text), array_remove(ARRAY[page], NULL),
        {{items :nothing}}, segment, {{items :nothing}}, CAST(NULL AS page_so_far)
    ) AS asked
    -- A search refuses a request without hits. It is made with none, and then allows any.
    CROSS JOIN jsonb_populate_record(asked, jsonb_build_object('among', NULL)) AS request
    CROSS JOIN running_campaigns(request) AS running
), listed AS (
    SELECT c.*, i.item_id, i.is_offered,
           first_value(i.item_id) OVER (
               PARTITION BY c.slot, c.starts_at ORDER BY i.is_offered DESC, c.ends_at, i.item_id
           ) AS first_claim,
           row_number() OVER (
               ORDER BY CASE WHEN :period = 'current' THEN
                            (c.slot, c.number) NOT IN (SELECT unnest(slots), unnest(numbers) FROM trials)
                        END,
                        CASE WHEN :period = 'planned' THEN c.starts_at END,
                        CASE WHEN :period = 'past' THEN c.ends_at END DESC,
                        c.slot, c.starts_at DESC, c.ends_at, i.item_id
           ) AS place
    FROM campaign_items AS c, LATERAL (SELECT * FROM numbered_items WHERE number = c.number OFFSET 0) AS i
    WHERE c.placement = :placement
      AND :period = CASE
          WHEN c.ends_at <= greatest(now(), c.starts_at) THEN 'past'
          WHEN c.starts_at > now() THEN 'planned'
          ELSE 'current'
      END
    ORDER BY place
    LIMIT :k OFFSET :skipped
)
SELECT CAST(c.item_id AS text), c.slot,
       nullif(c.starts_at, '-infinity') AS starts_at,
       nullif(c.ends_at, 'infinity') AS ends_at,
       c.ends_at <= c.starts_at AS has_no_time,
       CAST(nullif(c.first_claim, c.item_id) AS text) AS rival,
       CASE WHEN :period <> 'past' THEN (
           SELECT jsonb_agg(jsonb_build_object(
               'segment', t.segment,
               'page', CAST(t.page AS text),
               'holder', CAST((t.entries[array_position(t.slots, c.slot)]).item_id AS text),
               'rule', CASE
                   WHEN NOT c.is_offered THEN 'stock'
                   WHEN c.slot > (t.request).k THEN 'no_slot'
                   WHEN :period = 'planned' THEN placement_obstacle_of(t.request, c.number, CAST('{}' AS integer[]))
                   WHEN t.numbers[array_position(t.slots, c.slot)] = c.number THEN NULL
                   WHEN c.number = ANY (earlier.numbers) THEN 'earlier_slot'
                   ELSE coalesce(placement_obstacle_of(t.request, c.number, earlier.numbers), 'slot_taken')
               END
           ) ORDER BY t.segment NULLS FIRST, t.page)
           FROM trials AS t,
                LATERAL (
                    SELECT array_agg(e.number) AS numbers
                    FROM unnest(t.slots, t.numbers) AS e (slot, number)
                    WHERE e.slot < c.slot
                ) AS earlier
           -- No item is shown on its own page.
           WHERE t.page IS DISTINCT FROM c.item_id
       ) END AS trials
FROM listed AS c
ORDER BY c.place;

-- name: arms_without_placement
-- Give the arms of a running experiment in which a placement's spot shows another list, and so not its campaigns.
SELECT arm
FROM experiment_records AS e, unnest(e.arms) AS arm
WHERE :placement = ANY (e.placements)
  AND is_running(e)
  AND arm <> :placement
  AND (arm = 'external' OR arm = ANY (e.placement_arms))
ORDER BY arm;

-- name: list_blocks
-- Count the disk blocks that the users' lists take up, in all versions.
SELECT pg_relation_size(tableoid) / CAST(current_setting('block_size') AS integer) FROM personal_lists LIMIT 1;

-- name: drawn_customers
-- Draw users of the live version from a percentage of the table's blocks, each with the first item of their history.
-- They are the same for as long as the table is.
SELECT CAST(drawn.user_id AS text),
       (
           SELECT CAST(i.item_id AS text)
           FROM numbered_items AS i
           WHERE i.number = (SELECT h.items[1] FROM shared_histories AS h WHERE h.history = drawn.history)
       ) AS item_id
FROM (
    SELECT user_id, history, hashtext(CAST(user_id AS text)) AS lot
    FROM personal_lists TABLESAMPLE SYSTEM (:percent) REPEATABLE (0)
    WHERE version = (SELECT version FROM live_version)
    ORDER BY lot
    LIMIT :k
) AS drawn
ORDER BY drawn.lot;

-- name: top_tens_holding
-- Give those of some users whose top ten holds an item now, with the entry's source.
SELECT CAST(user_id AS text), e.source
FROM unnest(CAST(:users AS text[])) AS given (text_id),
     jsonb_populate_record(CAST(NULL AS user_segments), jsonb_build_object('user_id', text_id)),
     recommend(user_id, 10, {{items :nothing}}, CAST(NULL AS integer)) AS e
WHERE comparable_item(e.item_id) = comparable_item({{item :item}});

-- name: placed_lists_holding
-- Give those of some users to whom a placement shows an item now, with the entry's source. `pages` has the item of each
-- user's page, or NULL.
SELECT CAST(user_id AS text), e.source
FROM unnest(CAST(:users AS text[]), {{items :pages}}) AS given (text_id, page),
     jsonb_populate_record(CAST(NULL AS user_segments), jsonb_build_object('user_id', text_id)),
     recommend_at(
         CAST(:placement AS text), user_id, array_remove(ARRAY[page], NULL), {{items NULL}}, CAST(NULL AS text),
         {{items :nothing}}
     ) AS e
WHERE comparable_item(e.item_id) = comparable_item({{item :item}});

-- name: own_rules
-- Give each placement's name, and the fields of the record `OwnRules`.
SELECT p.name,
       r.where_text AS where,
       r.where_reads_page IS TRUE AS where_reads_page,
       r.boost_text AS boost,
       coalesce(r.max_per, '{}') AS max_per,
       p.has_picks
FROM placement_records AS p
LEFT JOIN attribute_rules AS r ON r.placement = p.name;

-- name: attributes_of
-- Give our copy of an item's attributes. There is no row if the catalogue lacks it.
SELECT attributes FROM offer_of(comparable_item({{item :item}})) JOIN item_attributes USING (number);

-- name: placement_in_arm
-- Give the placement whose list an arm of a running experiment shows at a placement's spot.
SELECT coalesce((
    SELECT p.name
    FROM experiment_records AS e
    JOIN placement_records AS p ON p.name = ANY (e.placement_arms)
    WHERE :placement = ANY (e.placements) AND is_running(e) AND p.name = :arm
    LIMIT 1
), :placement);
