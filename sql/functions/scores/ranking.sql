-- This has one row, with an item's terms in the version `wanted`. An item that is new to it has the standing 0, and
-- scores nothing by itself. The planner inlines this.
CREATE OR REPLACE FUNCTION terms_of(wanted integer, item integer)
RETURNS TABLE (standing integer, bias real, popularity real, boost real, groups integer[])
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT t.standing, t.bias, t.popularity, t.boost, t.groups
    FROM item_terms AS t
    WHERE t.version = wanted AND t.number = item
    UNION ALL
    SELECT 0, 0::real, 0::real, 1::real, '{}'::integer[]
    LIMIT 1
$body$;

COMMENT ON FUNCTION terms_of IS 'Internal: what an item scores by itself, also one that the version does not know.';

-- This scores the gathered items, and gives the best `inputs.depth` in order. The planner inlines it.
--
-- Its other columns are those of reached_items, where `trend` and `pairs` now include the boost.
CREATE OR REPLACE FUNCTION ranked_items(inputs score_inputs, list personal_lists, history shared_histories, scope text)
RETURNS TABLE (
    number integer,
    item_id {{item_id}},
    score float8,
    groups integer[],
    part float8,
    gained float8,
    trend float8,
    pairs float8,
    mark float8,
    place integer
)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    -- For an item on the night's list, what the history and the interests give it is known exactly. Any other scored no
    -- more than the list's last entry, unless a cap, the stock or the user's having had it kept it off the list.
    -- Where there is no such bound, least() ignores the NULL.
    WITH estimates AS (
        SELECT g.number, g.item_id, g.part, g.gained, g.mark, g.place, t.standing, t.bias, t.popularity, t.groups,
               coalesce(g.trend * t.boost, 0) AS trend,
               coalesce(g.pairs * t.boost, 0) AS pairs,
               coalesce(g.trend, g.pairs) IS NOT NULL AS has_events,
               coalesce(
                   g.listed - t.bias,
                   least(
                       coalesce(g.part - g.gained, 0) / inputs.fade,
                       CASE
                           WHEN cardinality(t.groups) = 0
                            AND t.standing <= inputs.eligible
                            AND (inputs.unbounded IS NULL OR g.number NOT IN (SELECT unnest(inputs.unbounded)))
                           THEN inputs.last_score - t.bias
                       END
                   )
               ) AS from_history
        FROM gathered_items(inputs, list, history, scope) AS g, terms_of(inputs.version, g.number) AS t
        WHERE CASE
            WHEN t.standing > 0 THEN t.standing <= inputs.ranked AND (t.popularity > 0 OR g.is_reached)
            -- Only today's terms can speak for an item that the version does not rank.
            ELSE coalesce(g.trend, g.pairs) IS NOT NULL
        END
    )
    SELECT number, item_id,
           trend + pairs + CASE
               -- Somebody of whom nothing is known gets the items by their popularity.
               WHEN inputs.origins IS NULL AND inputs.last_score IS NULL AND (inputs.interests).strongest IS NULL
               THEN popularity
               ELSE coalesce(gained, 0) + coalesce(inputs.popular_gain * popularity, bias) + inputs.fade * from_history
           END AS score,
           -- An item that people meet today takes no place of those that nobody has had.
           CASE WHEN has_events THEN groups ELSE with_new_item_group(groups, popularity) END,
           part, gained, trend, pairs, mark, place
    FROM estimates
    ORDER BY score DESC, place, coalesce(part, 0) + bias DESC, nullif(greatest(standing, 0), 0), item_id
    LIMIT inputs.depth
$body$;

COMMENT ON FUNCTION ranked_items IS 'Internal: the best of the gathered items, with their scores.';
