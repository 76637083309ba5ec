-- These functions find the items that are worth scoring. The planner inlines them.
--
-- `scope` says which items those are. It must be a constant, so that the planner drops the other scopes' parts.
--
--   among    the items of inputs.among
--   stored   as `reached`, where no weight is read; somebody who has no list gets the popular one's items
--   reached  the likeliest of the items that a term reaches, or that are on the night's list
--   all      those, and the items that score most by themselves

-- This gives each item that a term reaches, or that is on the night's list.
--
--   part    what the terms add to its score
--   gained  the share of that which the night's list does not hold
--   trend   what today's trend adds beside that, before the item's boost
--   pairs   the same for today's pairs
--   mark    the origin that gave most, as marked() has it
--   listed  its score on the night's list
--   place   its place there
CREATE OR REPLACE FUNCTION reached_items(inputs score_inputs, list personal_lists, history shared_histories, scope text)
RETURNS TABLE (
    number integer,
    part float8,
    gained float8,
    trend float8,
    pairs float8,
    mark float8,
    listed float8,
    place integer
)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH terms (number, part, gained, mark, place, trend, pairs) AS (
        SELECT *, NULL::integer, NULL::float8, NULL::float8 FROM weighted_terms(
            inputs.version, inputs.origins, inputs.strengths, inputs.gains, inputs.depths, inputs.reasons,
            among => CASE WHEN scope = 'among' THEN inputs.among END
        )
        WHERE scope <> 'stored'
        UNION ALL
        SELECT *, NULL::integer, NULL::float8, NULL::float8 FROM visit_terms(
            inputs.version, inputs.latest, inputs.origins, inputs.reasons, inputs.similar_gain, inputs.together_gain
        )
        WHERE scope <> 'stored'
        UNION ALL
        -- The user may want their own items again.
        SELECT number, inputs.fade * list.again_unit * chance, 0::float8,
               NULL::float8, NULL::integer, NULL::float8, NULL::float8
        FROM history_entries(history, list)
        WHERE scope <> 'stored' AND list.again_unit > 0
        UNION ALL
        -- An interest adds to its own item.
        SELECT number, inputs.interest_gain * score, inputs.interest_gain * score - inputs.fade * night_score,
               NULL::float8, NULL::integer, NULL::float8, NULL::float8
        FROM (
            SELECT unnest((inputs.interests).strongest) AS number,
                   unnest((inputs.interests).scores) AS score,
                   unnest((inputs.interests).night_scores) AS night_score
        ) AS own
        WHERE scope <> 'stored' AND (inputs.interests).strongest IS NOT NULL
        UNION ALL
        SELECT number, NULL::float8, NULL::float8, NULL::float8, NULL::integer, part, NULL::float8
        FROM trend_terms(inputs.today)
        UNION ALL
        SELECT number, NULL::float8, NULL::float8, marked_safely(part, named), NULL::integer, NULL::float8, part
        FROM pair_terms(inputs.today)
        UNION ALL
        -- The night's list adds no term. Its rows only bring their places.
        SELECT packed_at(list.items, list.width, place), NULL::float8, NULL::float8, NULL::float8, place,
               NULL::float8, NULL::float8
        FROM (SELECT generate_series(1, cardinality(list.scores)) AS place) AS places
    )
    SELECT number, sum(part), sum(gained), max(trend), sum(pairs), max(mark),
           list.scores[max(place)]::float8, max(place)
    FROM terms
    GROUP BY number
$body$;

COMMENT ON FUNCTION reached_items IS 'Internal: the sum of the terms for each item.';

-- This gives the items to score, with the columns of reached_items.
-- Each costs two lookups, so they are picked by what is known without any.
CREATE OR REPLACE FUNCTION gathered_items(
    inputs score_inputs,
    list personal_lists,
    history shared_histories,
    scope text
) RETURNS TABLE (
    number integer,
    item_id {{item_id}},
    is_reached boolean,
    part float8,
    gained float8,
    trend float8,
    pairs float8,
    mark float8,
    listed float8,
    place integer
)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    -- The scope `reached` has no other items to look up among these, so it is spared keeping them and the join.
    WITH reached AS MATERIALIZED (
        SELECT * FROM reached_items(inputs, list, history, scope) WHERE scope <> 'reached'
    ),
    to_guess AS (
        SELECT * FROM reached WHERE scope <> 'reached'
        UNION ALL
        SELECT * FROM reached_items(inputs, list, history, scope) WHERE scope = 'reached'
    ),
    by_guess AS (
        -- An item that is not on the night's list got no more from the history than the list's last entry. There is
        -- no such bound for an interest, or for a user without a list, and least() then ignores the NULL.
        SELECT *,
               coalesce(gained, 0) + coalesce(trend, 0) + coalesce(pairs, 0)
               + coalesce(inputs.fade * listed, least(coalesce(part - gained, 0), CASE
                   WHEN (number = ANY ((inputs.interests).strongest)) IS NOT TRUE THEN inputs.fade * inputs.last_score
               END)) AS guess
        FROM to_guess
        ORDER BY guess DESC, place, part DESC
        OFFSET 0
    ),
    likeliest AS NOT MATERIALIZED (
        SELECT * FROM (
            SELECT *, (
                SELECT a.item_id
                FROM allowed_item(by_guess.number, inputs.blocked_numbers, inputs.blocked_ids, NULL::{{item_id}}[]) AS a
            )
            FROM by_guess
            ORDER BY guess DESC, place, part DESC
            OFFSET 0
        ) AS looked_up
        WHERE item_id IS NOT NULL
        ORDER BY guess DESC, place, part DESC
        FETCH FIRST (inputs.depth + 10) ROWS WITH TIES
    ),
    by_standing AS (
        SELECT (SELECT t.number FROM item_terms AS t WHERE t.standing = counted.standing AND t.version = inputs.version)
        FROM (SELECT generate_series(1, inputs.eligible) AS standing) AS counted
        OFFSET 0
    ),
    first_standing AS (
        SELECT number, item_id FROM (
            SELECT number, (
                SELECT a.item_id
                FROM allowed_item(
                    by_standing.number, inputs.blocked_numbers, inputs.blocked_ids, NULL::{{item_id}}[]
                ) AS a
            )
            FROM by_standing
            OFFSET 0
        ) AS looked_up
        WHERE item_id IS NOT NULL
        LIMIT inputs.depth + 10
    ),
    most_popular AS (
        SELECT number, item_id FROM (
            SELECT number, (
                SELECT a.item_id
                FROM allowed_item(listed.number, inputs.blocked_numbers, inputs.blocked_ids, NULL::{{item_id}}[]) AS a
            )
            FROM (
                SELECT packed_at(items, width, generate_series(1, cardinality(scores))) AS number
                FROM fallback_lists
                WHERE version = inputs.version
            ) AS listed
            OFFSET 0
        ) AS looked_up
        WHERE item_id IS NOT NULL
        LIMIT inputs.depth + 10
    ),
    gathered AS (
        SELECT unnest(inputs.among) AS number, unnest(inputs.among_ids) AS item_id WHERE scope = 'among'
        UNION
        SELECT number, item_id FROM likeliest WHERE scope <> 'among'
        UNION
        SELECT * FROM first_standing WHERE scope = 'all'
        UNION
        SELECT * FROM most_popular WHERE scope = 'stored' AND inputs.last_score IS NULL
    )
    SELECT number, item_id, true, part, gained, trend, pairs, mark, listed, place FROM likeliest WHERE scope = 'reached'
    UNION ALL
    SELECT g.number, g.item_id, r.number IS NOT NULL, r.part, r.gained, r.trend, r.pairs, r.mark, r.listed, r.place
    FROM gathered AS g
    LEFT JOIN reached AS r ON r.number = g.number
    WHERE scope <> 'reached'
$body$;

COMMENT ON FUNCTION gathered_items IS 'Internal: the items that a request scores.';
